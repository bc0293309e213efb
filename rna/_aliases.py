"""Keeps every released import path working after its module has moved."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "rna.contracts.expressions": "rna.text.expressions",
    "rna.episodes.chain": "rna.episodes.storage.hash_chain",
    "rna.episodes.divergence": "rna.episodes.journal.divergence",
    "rna.episodes.erasure": "rna.episodes.storage.erasure",
    "rna.episodes.forks": "rna.episodes.journal.forks",
    "rna.episodes.search": "rna.episodes.storage.search",
    "rna.episodes.spending": "rna.episodes.budget.costs",
    "rna.models.prompts": "rna.models.chat.messages",
    "rna.models.replies": "rna.models.chat.replies",
    "rna.runtime.blueprint": "rna.runtime.builder",
}
"""Each path that a release published, and the module that now holds its names."""


class _MovedModules:
    """An import hook, so that a moved module is loaded only when somebody asks for it."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])


def install() -> None:
    sys.meta_path.append(_MovedModules())

"""``rna init``."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from rna.cli.output import JsonFlag, emit, say
from rna.errors import InputError

_TEMPLATES = Path(__file__).parents[1] / "scaffold"
_NEXT = (
    "rna index documents",
    'rna ask "How long does a refund take?" --app assistant.app:agent',
    "rna eval questions.jsonl --app assistant.app:agent",
    "rna episodes export ID -o tests/first.json",
    "python -m pytest",
)


def init(
    folder: Annotated[str, typer.Argument(help="Where to write it.")] = ".",
    org: Annotated[str, typer.Option(help="Your organisation, for CODEOWNERS.")] = "your-org",
    as_json: JsonFlag = False,
) -> None:
    """Start a project: an agent, its policy, questions, a replay test and CODEOWNERS."""
    if not re.fullmatch(r"[\w.\-]+", org := org.lstrip("@")):
        raise InputError("--org takes letters, digits, dots and hyphens, as in --org acme.")
    root = Path(folder)
    if root.exists() and not root.is_dir():
        raise InputError(f"{folder} is a file. Name a folder.")
    files = {
        template.relative_to(_TEMPLATES).with_suffix("").as_posix(): template
        for template in sorted(_TEMPLATES.rglob("*.tmpl"))
    }
    if taken := [name for name in files if os.path.lexists(root / name)]:
        raise InputError(
            f"{root / taken[0]} exists, so nothing was written. Name a new folder: rna init NAME"
        )
    for name, template in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        text = template.read_text(encoding="utf-8").replace("@your-org/", f"@{org}/")
        (root / name).write_text(text, encoding="utf-8")
    if as_json:
        emit({"folder": str(root), "files": list(files), "next": _NEXT})
        return
    say("\n".join(f"Wrote {root / name}" for name in files))
    say(f"\nKeep .rna/ out of version control. Next, in {root.resolve()}:")
    say("\n".join(f"  {command}" for command in _NEXT))

"""The public surface, frozen: a program written against a release works in every later one.

``surface.txt`` may gain lines, and a signature may gain optional arguments. Nothing else in it
changes. After an addition, write it again with: python -m tests.test_surface
"""

import dataclasses
import enum
import importlib
import inspect
import pkgutil
import re
import typing
from pathlib import Path

import typer.main
from pydantic import BaseModel

import rna.contracts
from rna.cli.main import app

SNAPSHOT = Path(__file__).with_name("surface.txt")
MODULES = [
    "rna",
    *(f"rna.{name}" for name in ("errors", "testing", "tools", "planner", "reasoner", "evaluator")),
    *(f"rna.{name}" for name in ("knowledge", "memory", "notify", "rollout", "evals")),
    *(f"rna.{name}" for name in ("server", "temporal")),
]


# Where the types that the names above return are defined.
RETURNED = {
    "rna.episodes.audit": ("ErrorRate", "Review"),
    "rna.episodes.chain": ("Verification",),
    "rna.episodes.divergence": ("Difference", "Divergence", "Replay"),
    "rna.episodes.episode": ("Change", "Entry", "Episode"),
    "rna.episodes.erasure": ("Erasure",),
    "rna.episodes.forks": ("Lineage",),
    "rna.episodes.search": ("Filters", "Summary"),
    "rna.episodes.spending": ("Spending",),
    "rna.models.prompts": ("Message",),
    "rna.models.replies": ("Reply",),
    "rna.runtime.blueprint": ("Changes",),
    "rna.tools.policy": ("Ruling",),
    "rna.tools.registry": ("Terms",),
}


def _signature(function):
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("self", "cls")
    ]
    text = str(inspect.Signature(parameters))
    return re.sub(r"='[^']{80,}'|=<[^>]*>", "=…", text)


def _members(name, kind):
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{each.name} = {each.value!r}" for each in kind)
        return
    if issubclass(kind, BaseModel) and kind.__module__ != "rna.testing":
        # The record leaves out a field that has its default, so defaults are frozen too.
        for field, info in kind.model_fields.items():
            default = (
                "" if info.is_required() else f" = {info.get_default(call_default_factory=True)!r}"
            )
            yield f"{name}.{field}{default}"
    elif typing.is_typeddict(kind):
        yield from (f"{name}.{key}" for key in kind.__annotations__)
    elif dataclasses.is_dataclass(kind):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind))
    elif "__init__" in vars(kind) and not getattr(kind, "_is_protocol", False):
        yield f"{name}{_signature(kind.__init__)}"
    for member, value in list(vars(kind).items()):
        value = getattr(value, "__func__", value)
        if member.startswith(("_", "model_")):
            continue
        if inspect.isfunction(value):
            yield f"{name}.{member}{_signature(value)}"
        elif isinstance(value, property):
            yield f"{name}.{member}"


def _python():
    seen = set()
    contracts = [
        f"rna.contracts.{each.name}" for each in pkgutil.iter_modules(rna.contracts.__path__)
    ]
    for path in [*MODULES, *contracts, *RETURNED]:
        module = importlib.import_module(path)
        own = [n for n, v in vars(module).items() if inspect.isclass(v) and v.__module__ == path]
        for name in RETURNED.get(path) or getattr(module, "__all__", own):
            value = getattr(module, name)
            yield f"{path}.{name}{_signature(value) if inspect.isfunction(value) else ''}"
            if inspect.isclass(value) and value not in seen:
                seen.add(value)
                yield from _members(f"{path}.{name}", value)


def _commands(command, path="rna"):
    for each in command.params:
        names = each.opts if each.opts[0].startswith("-") else [each.name.upper()]
        yield from (f"$ {path} {name}" for name in names)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{path} {name}")


def _routes():
    from rna.server import create_app
    from tests.support.agents import scripted

    for path, methods in create_app(scripted("sqlite://", [], [])).openapi()["paths"].items():
        yield from (f"{method.upper()} {path}" for method in methods)


def surface():
    return sorted({*_python(), *_commands(typer.main.get_command(app)), *_routes()})


def test_the_public_surface_is_the_frozen_one():
    assert surface() == SNAPSHOT.read_text().splitlines()


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(surface()) + "\n")

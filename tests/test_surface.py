"""The public surface, frozen: a program written against a release works in every later one.

``exports.txt`` lists the public names, and ``surface.txt`` their signatures, the flags and the
routes. After an addition, write it again with: python -m tests.test_surface
"""

import ast
import dataclasses
import enum
import importlib
import inspect
import re
import typing
from collections import defaultdict
from pathlib import Path

import pytest
import typer.main
from pydantic import BaseModel

import rna
from rna.cli.main import app

SNAPSHOT = Path(__file__).with_name("surface.txt")
RELEASED = sorted(Path(__file__).parent.glob("fixtures/*/surface.txt"))


def exports():
    """The public names of each module."""
    text = SNAPSHOT.with_name("exports.txt").read_text()
    return {
        path: names.split() for path, names in re.findall(r"^(rna\S*)\n((?: .*\n)+)", text, re.M)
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
    for path, names in exports().items():
        module = importlib.import_module(path)
        for name in names:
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


def test_a_package_declares_exactly_its_listed_exports():
    for path, names in exports().items():
        declared = getattr(importlib.import_module(path), "__all__", names)
        assert (path, sorted(declared)) == (path, sorted(names))


def _parameters(line):
    """Each parameter of a line of the surface, apart from the name of its ``**`` catch-all."""
    listed = line.partition("(")[2].removesuffix(")") if re.match(r"[\w.]+\(", line) else line
    return [re.sub(r"\*\*\w+", "**", each) for each in listed.split(", ") if each]


@pytest.mark.parametrize("release", RELEASED, ids=lambda path: path.parent.name)
def test_everything_that_a_release_published_is_still_there(release):
    def name(line):
        return re.match(r"[\w.]+\(?", line)[0] if line.startswith("rna.") else line

    today = {name(line): line for line in surface()}
    for line in release.read_text().splitlines():
        now = today[name(line)]
        if name(line).endswith("("):
            before, after = _parameters(line), _parameters(now)
            # A parameter that was required may gain a default.
            after = [bare if (bare := each.partition("=")[0]) in before else each for each in after]
            assert [each for each in after if each in before] == before, now
            assert all("=" in each or each[0] == "*" for each in after if each not in before), now
        elif not re.search(r" = \w+\(\w+=", line):  # such a default has its own lines
            assert now == line


def test_no_package_uses_a_private_attribute_of_another():
    root, defined, used = Path(rna.__file__).parent, defaultdict(set), set()
    for file in root.rglob("*.py"):
        package = file.relative_to(root).parts[0]
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ClassDef):
                for member in node.body:
                    defined[getattr(member, "name", "")].add(package)
            elif isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                if getattr(node.value, "id", None) in ("self", "cls"):
                    defined[node.attr].add(package)
                else:
                    used.add((package, node.attr))
    # What no package defines belongs to a library.
    ours = {(package, name) for package, name in used if defined[name] - {"testing.py"}}
    # These belong to the clients of Chroma, Groq and Ollama, and only share a name with rna's.
    ours -= {("knowledge", "_session"), ("models", "_client"), ("models", "_request")}
    assert ours
    assert sorted(each for each in ours if each[0] not in defined[each[1]]) == []


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(surface()) + "\n")

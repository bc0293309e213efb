"""Every public name has a docstring that is enough to use it from an editor's tooltip."""

import dataclasses
import enum
import importlib
import inspect
import re
import typing
from pathlib import Path

import pytest
from pydantic import BaseModel

SURFACE = Path(__file__).with_name("surface.txt").read_text().splitlines()


def _top_level():
    """The surface's classes and functions, each under the first of its public paths."""
    found = {}
    for line in SURFACE:
        if not line.startswith("rna."):
            continue
        path = re.match(r"[\w.]+", line).group()
        module, _, name = path.rpartition(".")
        if not module.islower():  # a member of a class
            continue
        value = getattr(importlib.import_module(module), name)
        if (inspect.isclass(value) or inspect.isfunction(value)) and _is_ours(value):
            found.setdefault(value, path)
    return {path: value for value, path in found.items()}


def _is_ours(value):
    return value.__module__.partition(".")[0] == "rna"


def _bases(kind):
    """The class and its bases in rna. A TypedDict names its bases only in ``__orig_bases__``."""
    found = [each for each in kind.__mro__ if _is_ours(each)]
    if typing.is_typeddict(kind):
        for base in filter(typing.is_typeddict, getattr(kind, "__orig_bases__", ())):
            found += _bases(base)
    return found


def _class_doc(kind):
    doc = vars(kind).get("__doc__") or ""
    # A dataclass without a docstring is given its signature as one.
    return "" if doc.startswith(f"{kind.__name__}(") else doc


def _fields(kind):
    if issubclass(kind, enum.Enum):
        return [each.name for each in kind]
    if issubclass(kind, BaseModel):
        # Fields that are inherited from another library are documented there.
        ours = {name for each in _bases(kind) for name in inspect.get_annotations(each)}
        return [name for name in kind.model_fields if name in ours]
    if typing.is_typeddict(kind):
        return list(kind.__annotations__)
    if dataclasses.is_dataclass(kind):
        return [each.name for each in dataclasses.fields(kind)]
    return []


def _parameters(function):
    return [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]


def _undescribed(names, doc):
    """The public names that have no ``name: description`` line in ``doc``."""
    return [
        name
        for name in names
        if not name.startswith("_") and not re.search(rf"^\s*\**{name}:\s", doc, re.MULTILINE)
    ]


def _check_function(path, function, doc):
    if not doc.strip():
        yield f"{path}: no docstring"
    elif names := _undescribed(_parameters(function), doc):
        yield f"{path}: Args lacks {', '.join(names)}"


def _unwrapped(member):
    return getattr(member, "__func__", member)


def _check_class(path, kind):
    bases = _bases(kind)
    doc = "\n".join(map(_class_doc, bases))
    if not _class_doc(kind):
        yield f"{path}: no docstring"
    if fields := _fields(kind):
        if names := _undescribed(fields, doc):
            yield f"{path}: Attributes lacks {', '.join(names)}"
    elif "__init__" in vars(kind) and not getattr(kind, "_is_protocol", False):
        both = f"{doc}\n{kind.__init__.__doc__ or ''}"
        if names := _undescribed(_parameters(kind.__init__), both):
            yield f"{path}: Args lacks {', '.join(names)}"

    for name, member in list(vars(kind).items()):
        member = _unwrapped(member)
        if name.startswith(("_", "model_")):
            continue
        if not (inspect.isfunction(member) or isinstance(member, property)):
            continue
        inherited = [_unwrapped(vars(each)[name]) for each in bases if name in vars(each)]
        doc = "\n".join(each.__doc__ or "" for each in inherited)
        if isinstance(member, property):
            if not doc.strip():
                yield f"{path}.{name}: no docstring"
        elif not _points_to_sync_form(kind, name, doc):
            yield from _check_function(f"{path}.{name}", member, doc)


def _points_to_sync_form(owner, name, doc):
    sync = re.sub(r"^a|_async$", "", name)
    return sync != name and hasattr(owner, sync) and re.search(rf"`[\w.]*\b{sync}`", doc)


PUBLIC = _top_level()


@pytest.mark.parametrize("path", PUBLIC)
def test_a_public_name_describes_itself_and_its_arguments(path):
    value = PUBLIC[path]
    doc = value.__doc__ or ""
    if inspect.isclass(value):
        missing = list(_check_class(path, value))
    elif _points_to_sync_form(inspect.getmodule(value), value.__name__, doc):
        missing = []
    else:
        missing = list(_check_function(path, value, doc))
    if missing:
        pytest.fail("\n".join(missing), pytrace=False)

"""Finds rna's regular expressions, and looks for text on which one is worse than linear."""

import ast
import functools
import importlib
import random
import re
import time
from collections import deque
from pathlib import Path

ROOT = Path(__file__).parents[2]
_FUNCTIONS = {"compile", "search", "match", "fullmatch", "findall", "finditer", "sub", "split"}
_COMMON = [*" .,1aA\n-", "a ", "A ", "1 ", "1,", "1.", ". ", "a.", "a-", "Aa ", "\n ", "a\n"]
_SHORT, _GROWTH = 1500, 6
_NEGLIGIBLE = 0.003


def patterns_in(folder):
    """Each pattern that the modules hold or write out, with where it is and how it is applied."""
    for file in sorted((ROOT / folder).rglob("*.py")):
        source = file.read_text()
        if not re.search(r"^import re$", source, re.MULTILINE):
            continue
        where = file.relative_to(ROOT)
        held = vars(importlib.import_module(".".join(where.with_suffix("").parts)))
        found = {}
        for name, value in held.items():
            if isinstance(value, re.Pattern):
                users = source if name.startswith("_") else _all_source()
                uses = set(re.findall(rf"{name}\.(\w+)", users))
                anchored = uses and uses <= {"match", "fullmatch"}
                found[value] = (name, min(uses) if anchored else "finditer")
            elif isinstance(value, dict | tuple | list) and name != "__builtins__":
                found |= dict.fromkeys(_inside(value), (name, "finditer"))
        for node in ast.walk(ast.parse(source)):
            if (pattern := _written(node, held)) is not None:
                method = node.func.attr if "match" in node.func.attr else "finditer"
                found.setdefault(pattern, (node.lineno, method))
        for pattern, (name, method) in found.items():
            if isinstance(pattern.pattern, str):
                yield f"{where}:{name}", pattern, method


@functools.cache
def _all_source():
    return "".join(file.read_text() for file in (ROOT / "rna").rglob("*.py"))


def _inside(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, dict | tuple | list):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _inside(item)


def _written(node, names):
    call = getattr(node, "func", None)
    if getattr(getattr(call, "value", None), "id", "") != "re" or call.attr not in _FUNCTIONS:
        return None

    def value(part):
        return eval(ast.unparse(part), names)

    try:
        flags = [each.value for each in node.keywords if each.arg == "flags"]
        flags += node.args[1:2] if call.attr == "compile" else []
        return re.compile(value(node.args[0]), *map(value, flags))
    except NameError:  # it is built from a function's own variables
        return None


def _seconds(pattern, method, text):
    began = time.thread_time()
    found = getattr(pattern, method)(text)
    if method == "finditer":
        deque(found, maxlen=0)
    return time.thread_time() - began


def worse_than_linear(pattern, method, tries=15):
    """A start, a unit and an end whose cost grows faster than the unit's repeats, if any is found.

    Only the growth in this thread's processor time counts, so a slow machine changes nothing.
    """
    chance = random.Random(ascii(pattern.pattern))
    own = re.findall(r"[A-Za-z]{2,12}|[^\w\\]", re.sub(r"\\[a-zA-Z]", "", pattern.pattern))
    marks = sorted({each for each in own if len(each) == 1})
    parts = sorted({*own, *_COMMON})
    cases = [("", unit, "\0") for unit in (*_COMMON, *marks)]
    for _ in range(tries):
        start, unit = ("".join(chance.choices(parts, k=chance.randint(n, 2))) for n in (0, 1))
        cases += [(start, unit, "\0"), (chance.choice(own or parts), chance.choice(" 1a."), "\0")]
    for start, unit, end in cases:
        short, long = (start + unit * (n * _SHORT // len(unit)) + end for n in (1, _GROWTH))
        if _seconds(pattern, method, short) > _NEGLIGIBLE and all(
            _seconds(pattern, method, long) > 3 * _GROWTH * _seconds(pattern, method, short)
            for _ in range(2)
        ):
            return start, unit, end
    return None

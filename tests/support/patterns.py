"""Finds rna's regular expressions, and looks for text on which one is worse than linear."""

import ast
import contextlib
import functools
import importlib
import itertools
import random
import re
import time
from collections import deque
from pathlib import Path

ROOT = Path(__file__).parents[2]
_FUNCTIONS = {"compile", "search", "match", "fullmatch", "findall", "finditer", "sub", "split"}
_COMMON = [*" .,1aA\n-", "a ", "A ", "1 ", "1,", "1.", ". ", "a.", "a-", "Aa ", "\n ", "a\n"]
_SHORT, _GROWTH = 1500, 6
_NEGLIGIBLE = 0.001


def patterns_in(folder):
    """Each pattern that the modules hold or write out, with where it is and how it is applied."""
    for file in sorted((ROOT / folder).rglob("*.py")):
        source = file.read_text()
        if not re.search(r"^ *import re$", source, re.MULTILINE):
            continue
        where = file.relative_to(ROOT)
        held = {"re": re, **vars(importlib.import_module(".".join(where.with_suffix("").parts)))}
        found = {}
        for name, value in held.items():
            if isinstance(value, re.Pattern):
                users = source if name.startswith("_") else _all_source()
                uses = set(re.findall(rf"{name}\.(\w+)", users))
                anchored = uses and uses <= {"match", "fullmatch"}
                found[value] = (name, min(uses) if anchored else "finditer")
            elif name != "__builtins__":
                found |= dict.fromkeys(_inside(value, re.Pattern), (name, "finditer"))
        for statement in ast.parse(source).body:
            for node in filter(_is_call_of_re, ast.walk(statement)):
                method = node.func.attr if "match" in node.func.attr else "finditer"
                patterns = list(_written(node, statement, held))
                assert patterns, f"{where}:{node.lineno} has a pattern that cannot be worked out"
                for pattern in patterns:
                    found.setdefault(pattern, (node.lineno, method))
        for pattern, (name, method) in found.items():
            yield f"{where}:{name}", pattern, method


@functools.cache
def _all_source():
    return "".join(file.read_text() for file in (ROOT / "rna").rglob("*.py"))


def _inside(value, kind):
    if isinstance(value, kind):
        yield value
    elif isinstance(value, dict | tuple | list):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _inside(item, kind)


def _is_call_of_re(node):
    call = getattr(node, "func", None)
    return getattr(getattr(call, "value", None), "id", "") == "re" and call.attr in _FUNCTIONS


def _written(call, statement, names):
    flags = [each.value for each in call.keywords if each.arg == "flags"]
    flags += [each for each in call.args[1:] if re.match(r"re\.[A-Z]", ast.unparse(each))]
    for text in _texts(call.args[0], statement, names):
        with contextlib.suppress(re.error):  # a table may hold other strings beside its patterns
            yield re.compile(text, *(eval(ast.unparse(each), names) for each in flags))


def _texts(node, statement, names, seen=()):
    """What an expression may be. A word stands in for any part that comes from the caller."""
    with contextlib.suppress(NameError, AttributeError, TypeError):
        if texts := list(_inside(eval(ast.unparse(node), names), str | bytes)):
            return texts
    if isinstance(node, ast.FormattedValue):
        return _texts(node.value, statement, names, seen)
    if isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "op", None), ast.Add):
        parts = node.values if isinstance(node, ast.JoinedStr) else (node.left, node.right)
        choices = (_texts(part, statement, names, seen) for part in parts)
        return ["".join(each) for each in itertools.product(*choices)]
    if isinstance(node, ast.Name) and node.id not in seen:
        sources = _sources(node.id, statement)
        found = [t for each in sources for t in _texts(each, statement, names, (*seen, node.id))]
        return list(dict.fromkeys(found)) or ["word"]
    if isinstance(getattr(node, "func", None), ast.Attribute) and node.func.attr == "join":
        return [f"word{each}word" for each in _texts(node.func.value, statement, names, seen)]
    tables = (names.get(each.id) for each in ast.walk(node) if isinstance(each, ast.Name))
    return [text for table in tables for text in _inside(table, str)] or ["word"]


def _sources(name, statement):
    """The expressions that a function assigns a name from, or loops over with it."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Assign | ast.NamedExpr | ast.For | ast.comprehension):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if any(getattr(each, "id", None) == name for each in ast.walk(target)):
                yield getattr(node, "value", None) or node.iter


def _seconds(pattern, method, text):
    text = text if isinstance(pattern.pattern, str) else text.encode()
    began = time.thread_time()
    found = getattr(pattern, method)(text)
    if method == "finditer":
        deque(found, maxlen=0)
    return time.thread_time() - began


def worse_than_linear(pattern, method, tries=15):
    """A start, a unit and an end whose cost grows faster than the unit's repeats, if any is found.

    Only the growth in this thread's processor time counts, so a slow machine changes nothing.
    """
    written = pattern.pattern if isinstance(pattern.pattern, str) else pattern.pattern.decode()
    chance = random.Random(ascii(written))
    own = re.findall(r"[A-Za-z]{2,12}|[^\w\\]", re.sub(r"\\[a-zA-Z]", "", written))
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

"""Applies the simplest rules of a style sheet, which is how editors export character formats."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

_ONE_CLASS = re.compile(r"(?:span)?\.([\w-]++)")
_LONGEST_RULE = 1000


def class_rules(sheet: str) -> dict[str, str]:
    """Return the declarations for each class. Conditional rules, as in @media, are left out."""
    first, *commented = sheet.split("/*")
    text = first + "".join(part.partition("*/")[2] for part in commented)
    rules: dict[str, str] = {}
    depth = 0
    for part in text.split("}"):
        if depth == 0 and part.count("{") == 1:
            selectors, _, declarations = part.partition("{")
            for selector in selectors.rpartition(";")[2].split(","):
                if found := _ONE_CLASS.fullmatch(selector.strip()):
                    rules[found[1]] = declarations[:_LONGEST_RULE]
        depth = max(depth + part.count("{") - 1, 0)
    return rules


def apply_class_rules(page: LexborHTMLParser, linked: dict[str, str]) -> None:
    """Copy the rules of each span's classes into its own style."""
    rules = linked | class_rules("".join(node.text() for node in page.css("style:not([media])")))
    for span in page.css("span[class]") if rules else ():
        own = span.attributes
        if found := [rules[name] for name in (own["class"] or "").split()[:20] if name in rules]:
            span.attrs["style"] = ";".join([*found, own.get("style") or ""])

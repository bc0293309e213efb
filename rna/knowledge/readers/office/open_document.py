"""Prepares an OpenDocument text or presentation, as `word` and `slides` do for Office."""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence
from typing import Any

from lxml import etree

from rna.knowledge.documents import UnreadableError
from rna.knowledge.readers.office.places import place_marker
from rna.knowledge.readers.outline import lowered, raised
from rna.knowledge.readers.packages import ENCRYPTED, Package, attribute, local_name

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_RAISED = re.compile(r"super|[1-9]")
_LOWERED = re.compile(r"sub|-")
_DRAWING = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
_PRESENTATION = "{urn:oasis:names:tc:opendocument:xmlns:presentation:1.0}"


def prepared(package: Package) -> bytes:
    manifest = "META-INF/manifest.xml"
    if manifest in package and b"encryption-data" in package.read(manifest):
        raise UnreadableError(ENCRYPTED)
    root, styles = package.xml("content.xml"), package.xml_if_sound("styles.xml")
    roots = [root] if styles is None else [root, styles]
    mark_scripts(roots)
    _drop_hidden_text(roots)
    _number_slides(root)
    body = root.find("{*}body/{*}text")
    if body is not None and styles is not None:
        seen = set()
        for margin in styles.iterfind("{*}master-styles/{*}master-page/*"):
            kind, text = local_name(margin).partition("-")[0], "".join(margin.itertext())
            if kind in ("header", "footer") and any(map(str.isalpha, text)) and text not in seen:
                seen.add(text)
                body.append(root.makeelement(f"{_TEXT}p"))
                body[-1].text = place_marker(f"page {kind}")
                body.extend(map(copy.deepcopy, margin))
    return package.repacked({"content.xml": root, "styles.xml": styles})


def mark_scripts(roots: Sequence[Any]) -> None:
    """Keep raised and lowered figures apart from the figures before them."""
    for position, mark in ((_RAISED, raised), (_LOWERED, lowered)):
        names = _styles(roots, "text-properties", "text-position", position)
        for span in (span for root in roots if names for span in root.iter(f"{_TEXT}span")):
            if attribute(span, "style-name") in names:
                span.text = mark(span.text or "")


def _styles(roots: Sequence[Any], kind: str, name: str, value: re.Pattern[str]) -> set[str]:
    found = (each for root in roots for each in root.iter(f"{{*}}{kind}"))
    return {attribute(e.getparent(), "name") for e in found if value.match(attribute(e, name))} - {
        ""
    }


def _drop_hidden_text(roots: Sequence[Any]) -> None:
    # Each part numbers its automatic styles afresh, so a name holds only in its own part.
    for root in roots:
        hidden = _styles([root], "text-properties", "display", re.compile("none"))
        for each in list(root.iter(f"{_TEXT}span", f"{_TEXT}p")) if hidden else ():
            if attribute(each, "style-name") in hidden:
                each.clear(keep_tail=True)


def _number_slides(root: Any) -> None:
    """Start each visible slide with its place. The field for its number holds no number."""
    hidden = _styles([root], "drawing-page-properties", "visibility", re.compile("hidden"))
    for number, slide in enumerate(root.findall("{*}body/{*}presentation/{*}page"), 1):
        if attribute(slide, "style-name") in hidden:
            slide.getparent().remove(slide)
            continue
        for field in slide.iter(f"{_TEXT}page-number"):
            field.text = ""
        frame = etree.Element(f"{_DRAWING}frame", {f"{_PRESENTATION}class": "title"})
        box = etree.SubElement(frame, f"{_DRAWING}text-box")
        etree.SubElement(box, f"{_TEXT}p").text = place_marker(f"slide {number}")
        slide.insert(0, frame)

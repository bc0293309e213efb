"""Prepares an OpenDocument text or presentation, as `word` and `slides` do for Office."""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence
from typing import Any

from rna.knowledge.documents import UnreadableError
from rna.knowledge.readers.office.places import place_marker
from rna.knowledge.readers.outline import raised
from rna.knowledge.readers.packages import ENCRYPTED, Package, attribute, local_name

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_RAISED = re.compile(r"super|[1-9]")


def prepared(package: Package) -> bytes:
    manifest = "META-INF/manifest.xml"
    if manifest in package and b"encryption-data" in package.read(manifest):
        raise UnreadableError(ENCRYPTED)
    root, styles = package.xml("content.xml"), package.xml_if_sound("styles.xml")
    mark_raised([root] if styles is None else [root, styles])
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


def mark_raised(roots: Sequence[Any]) -> None:
    """Keep raised figures apart from the figures before them."""
    high = {
        attribute(properties.getparent(), "name")
        for root in roots
        for properties in root.iter("{*}text-properties")
        if _RAISED.match(attribute(properties, "text-position"))
    }
    for span in (span for root in roots if high for span in root.iter(f"{_TEXT}span")):
        if attribute(span, "style-name") in high:
            span.text = raised(span.text or "")

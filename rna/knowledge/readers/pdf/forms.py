"""The fields of a form, which are no part of a page's text."""

from __future__ import annotations

import contextlib
import io
import logging
from collections.abc import Iterator

from pypdf import PageObject, PdfReader

# pypdf logs every oddity that it recovers from; with no handler these would reach stderr.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def form_entries(data: bytes) -> dict[int, list[str]]:
    """Return what was filled in on each page, by the page's index."""
    found = {}
    with contextlib.suppress(
        Exception
    ):  # Broken forms are common, and the text does not need them.
        for index, page in enumerate(PdfReader(io.BytesIO(data)).pages):
            found[index] = list(dict.fromkeys(_entries(page)))
    return found


def _entries(page: PageObject) -> Iterator[str]:
    for note in page.annotations or ():
        widget = note.get_object()
        field = widget if "/T" in widget or "/Parent" not in widget else widget["/Parent"]
        names = [field[key] for key in ("/TU", "/T") if key in field]
        value = field["/V"] if names and "/V" in field else None
        if isinstance(value, str) and value.strip() and value != "/Off":
            yield f"{names[0]}: {' '.join(value.removeprefix('/').split())}"

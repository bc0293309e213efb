"""reStructuredText. Headings name the sections, and the rest is kept as it is written."""

from __future__ import annotations

import re

from rna.knowledge.documents import Document
from rna.knowledge.readers.markup.markdown import paragraphs
from rna.knowledge.readers.outline import Outline

_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1+")


def read_restructured_text(text: str) -> Document:
    outline = Outline()
    styles: list[tuple[str, bool]] = []
    pending: list[str] = []

    def add_pending() -> None:
        for block in paragraphs("\n".join(pending)):
            outline.paragraph(block.text)
        pending.clear()

    for line in map(str.rstrip, text.split("\n")):
        title = pending[-1] if pending else ""
        above = pending[-2] if len(pending) > 1 else ""
        overlined = above == line
        if (
            _ADORNMENT.fullmatch(line)
            and title.strip()
            and not _ADORNMENT.fullmatch(title)
            and len(line) >= min(len(title), 4)
            and (overlined or not (above or title[0].isspace()))
        ):
            del pending[-1 - overlined :]
            add_pending()
            # A heading's level is the order in which its style first appears.
            styles += [] if (line[0], overlined) in styles else [(line[0], overlined)]
            outline.heading(styles.index((line[0], overlined)) + 1, title)
        else:
            pending.append(line)
    add_pending()
    return Document("", outline.blocks(), title=outline.title)

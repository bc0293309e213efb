"""Jupyter notebooks: their Markdown, their code and what the code printed."""

from __future__ import annotations

import json

from rna.contracts.base import Json
from rna.knowledge.documents import Document
from rna.knowledge.readers.encodings import clean
from rna.knowledge.readers.markup.html import add_html
from rna.knowledge.readers.markup.markdown import add_markdown
from rna.knowledge.readers.outline import Outline


def read_notebook(text: str) -> Document:
    notebook = json.loads(text, strict=False)
    sheets = notebook.get("worksheets") or [notebook]  # Format 3 has worksheets.
    outline = Outline()
    for cell in (cell for sheet in sheets for cell in sheet["cells"]):
        source = _joined(cell.get("source") or cell.get("input"))
        if cell.get("cell_type") == "markdown":
            add_markdown(source, outline)
        else:
            outline.paragraph(source)
        for output in cell.get("outputs", ()):
            shown = output.get("data", {})
            if "<table" in (page := _joined(shown.get("text/html"))):
                add_html(page, outline)
            elif "text/markdown" in shown:
                add_markdown(_joined(shown["text/markdown"]), outline)
            elif not any(kind.startswith("image/") for kind in shown):
                outline.paragraph(_joined(output.get("text") or shown.get("text/plain")))
    return Document("", outline.blocks(), title=outline.title)


def _joined(lines: Json) -> str:
    return clean("".join(lines or ()))

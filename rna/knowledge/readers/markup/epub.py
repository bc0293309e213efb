"""EPUB books, chapter by chapter in reading order."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable

from rna.knowledge.documents import Document, UnreadableError
from rna.knowledge.readers.encodings import clean, decode
from rna.knowledge.readers.markup.html import add_html
from rna.knowledge.readers.markup.style_sheets import class_rules
from rna.knowledge.readers.outline import Outline
from rna.knowledge.readers.packages import DAMAGE, Package, resolved

# In HTML these would stay open, and swallow the rest of the chapter.
_SELF_CLOSED = re.compile(r"<(?:title|script|style|textarea|iframe)\b[^<>]{0,500}/>")


def read_epub(data: bytes, report: Callable[[str], None]) -> Document:
    package = Package(data, report)
    path = package.xml("META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    book = package.xml(path)
    items = book.iterfind("{*}manifest/{*}item")
    files = {item.get("id"): resolved(path, item.get("href", "")) for item in items}
    chapters = [files.get(each.get("idref"), "") for each in book.iterfind("{*}spine/{*}itemref")]
    locks = package.xml_if_sound("META-INF/encryption.xml")
    locked = () if locks is None else locks.iter("{*}CipherReference")
    if {resolved("", each.get("URI", "")) for each in locked}.intersection(chapters):
        raise UnreadableError("it is encrypted against copying. Get a copy without DRM.")
    outline = Outline()
    rules: dict[str, str] = {}
    for name in files.values():
        if name.endswith(".css"):
            with contextlib.suppress(*DAMAGE):  # The text can be read without it.
                rules |= class_rules(package.read(name).decode(errors="replace"))
    for chapter in chapters:
        try:
            page = clean(decode(package.read(chapter)))
        except (*DAMAGE, UnicodeError, UnreadableError):
            package.report_damage(f"chapter {chapter}")
        else:
            add_html(_SELF_CLOSED.sub("", page), outline, rules)
    return Document("", outline.blocks(), title=book.findtext(".//{*}title") or outline.title)

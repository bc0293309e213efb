"""Files that are zip archives of XML parts: Office, OpenDocument and EPUB."""

from __future__ import annotations

import io
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from lxml import etree

from rna.knowledge.documents import UnreadableError

COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
"""How the binary formats of Office 97 to 2003 start, and every encrypted Office file."""
ENCRYPTED = "it is encrypted. Save a copy without the password."
DAMAGE = (KeyError, SyntaxError, EOFError, zipfile.BadZipFile, zlib.error)
"""What reading a part raises when it is missing or damaged."""
MAX_UNPACKED_BYTES = 512 << 20


class Package:
    """``report`` is told of each damaged part that the file is read without."""

    def __init__(self, data: bytes, report: Callable[[str], None]) -> None:
        self._archive, self._report = zipfile.ZipFile(io.BytesIO(data)), report
        members = self._archive.infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise UnreadableError(
                f"it is too large: it unpacks to over {MAX_UNPACKED_BYTES >> 20} MB. Split it."
            )
        self.names = [member.filename.replace("\\", "/") for member in members]
        self._members = dict(zip(map(str.lower, self.names), members, strict=True))

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._members

    def read(self, name: str) -> bytes:
        return self._archive.read(self._members[name.lower()])

    def xml(self, name: str) -> Any:
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        return etree.fromstring(self.read(name), parser)

    def xml_if_sound(self, name: str | None) -> Any:
        """Return a part that the file can do without, or None if it is absent or damaged."""
        if name is None or name not in self:
            return None
        try:
            return self.xml(name)
        except DAMAGE:
            self.report_damage(f"part {name}")
            return None

    def report_damage(self, what: str) -> None:
        self._report(f"its {what} is damaged, and the rest was read without it. Save it again.")

    def stream(self, name: str | None, *tags: str) -> Iterator[Any]:
        """Yield a part's elements that have these names, holding only one in memory."""
        if name is None:
            return
        with self._archive.open(self._members[name.lower()]) as part:
            wanted = [f"{{*}}{tag}" for tag in tags]
            for _, element in etree.iterparse(
                part, tag=wanted, resolve_entities=False, remove_comments=True
            ):
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]

    def links(self, part: str) -> dict[str, tuple[str, str]]:
        """Return the kind and the name of each part that ``part`` refers to, by the link's id."""
        folder, file = posixpath.split(part)
        root = self.xml_if_sound(posixpath.join(folder, "_rels", f"{file}.rels"))
        return {
            link.get("Id"): (link.get("Type", "").rpartition("/")[2], target)
            for link in (() if root is None else root)
            if (target := resolved(part, link.get("Target", ""))) in self
        }

    def main_part(self) -> str:
        return dict(self.links("").values())["officeDocument"]

    def repacked(self, changed: Mapping[str, Any]) -> bytes:
        """Return the text parts as a new file, with some replaced. One given as None is dropped."""
        replaced = {name.lower(): root for name, root in changed.items()}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in dict.fromkeys(self.names):
                if name.lower() in replaced:
                    if (root := replaced[name.lower()]) is not None:
                        archive.writestr(name, etree.tostring(root, encoding="utf-8"))
                elif name.endswith((".xml", ".rels", "mimetype")):
                    try:
                        archive.writestr(name, self.read(name))
                    except DAMAGE:
                        self.report_damage(f"part {name}")
        return buffer.getvalue()


def resolved(part: str, target: str) -> str:
    """Return the name of the part that ``target`` means when it is written in ``part``."""
    path = posixpath.join("/", posixpath.dirname(part), unquote(target))
    return posixpath.normpath(path).lstrip("/")


def local_name(element: Any) -> str:
    """Return an element's name without its namespace, which differs in Strict Open XML."""
    return str(element.tag).rpartition("}")[2]


def attribute(element: Any, name: str) -> str:
    """Return an attribute, preferring one in a namespace, or "" if it or its element is absent."""
    if element is None:
        return ""
    ending = f"}}{name}"
    found = (value for key, value in element.items() if key.endswith(ending))
    return str(next(found, element.get(name, "")))


def is_on(switch: Any) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")

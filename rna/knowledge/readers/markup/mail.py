"""E-mail as ``.eml`` or Outlook's ``.msg``: its headers, its text and its attachments."""

from __future__ import annotations

import email
import email.policy
import mimetypes
from collections.abc import Callable, Iterator, Mapping
from email.message import MIMEPart
from typing import Any, TypeAlias

from rna.knowledge.documents import Block, Document
from rna.knowledge.readers.encodings import clean, decode
from rna.knowledge.readers.markup.html import read_html
from rna.knowledge.readers.markup.markdown import paragraphs

Attachment: TypeAlias = tuple[str, bytes, str | None]
"""A file's name, its content and the encoding that the message declares for it."""

_HEADERS = ("From", "To", "Cc", "Date", "Subject")


def read_eml(data: bytes, note: Callable[[str], None]) -> tuple[Document, list[Attachment]]:
    message: Any = email.message_from_bytes(
        data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default
    )
    blocks: list[Block] = []
    attachments: list[Attachment] = []
    for part in _leaves(message):
        kind, name = part.get_content_type(), part.get_filename()
        if kind == "message/rfc822":
            attachments.append((f"{name or 'message'}.eml", part.get_content().as_bytes(), None))
            continue
        content, charset = part.get_payload(decode=True) or b"", part.get_content_charset()
        if kind in ("text/plain", "text/html") and not name and not part.is_attachment():
            text = clean(decode(content, charset, note, errors="replace"))
            blocks += read_html(text).blocks if kind == "text/html" else paragraphs(text)
        elif part.is_attachment() or (name and not kind.startswith("image/")):
            name = name or f"attachment{mimetypes.guess_extension(kind) or ''}"
            attachments.append((name, content, charset))
    return _message({name: message[name] for name in _HEADERS}, blocks), attachments


def read_msg(data: bytes) -> tuple[Document, list[Attachment]]:
    from oxmsg import Message

    message = Message.load(data)
    headers = {
        "From": email.policy.default.header_fetch_parse("Subject", message.sender or ""),
        "To": ", ".join(
            filter(None, (each.email_address or each.name for each in message.recipients))
        ),
        "Date": message.sent_date and message.sent_date.isoformat(),
        "Subject": message.subject,
    }
    page = message.html_body
    blocks = read_html(clean(page)).blocks if page else paragraphs(clean(message.body or ""))
    attachments: list[Attachment] = [
        (each.file_name or "attachment", each.file_bytes or b"", None)
        for each in message.attachments
        if not (each.mime_type or "").startswith("image/")
    ]
    return _message(headers, list(blocks)), attachments


def _leaves(part: MIMEPart[Any, Any]) -> Iterator[Any]:
    """Of a text's alternatives only the HTML is read, since it keeps the tables."""
    if part.get_content_maintype() != "multipart":
        yield part
        return
    children = list(part.iter_parts())
    if part.get_content_subtype() == "alternative":
        readable = [each for each in children if each.get_body(("html", "plain")) is not None]
        children = readable[-1:]
    for child in children:
        yield from _leaves(child)


def _message(headers: Mapping[str, object], body: list[Block]) -> Document:
    known = {name: str(value) for name, value in headers.items() if value}
    head = Block("\n".join(f"{name}: {value}" for name, value in known.items()))
    return Document(
        "",
        (head, *body),
        title=known.get("Subject"),
        metadata={name.lower(): value for name, value in known.items() if name != "Subject"},
    )

"""Plain text and Markdown. Prose is kept as written, so that a quote can be found in the file."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rna.contracts.base import Json
from rna.knowledge.documents import Block, Document, UnreadableError
from rna.knowledge.readers.markup.html import add_html
from rna.knowledge.readers.outline import Outline, raised

if TYPE_CHECKING:
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.{0,20000}?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_OPENING = re.compile(r"`{1,20}|~{2,20}|<!--|<(del|s|strike)>")
_LONGEST_SPAN, _LONGEST_COMMENT = 2000, 20_000
_FIELD = r"""["']?[\w\- ]++["']?:(?:\s|$)"""
_RAISED = re.compile(r"<sup>(.{0,100}?)</sup>")
_TAG = re.compile(r"<(/?)([a-z]\w*+)([^<>]*+)>", re.IGNORECASE)


def paragraphs(text: str, section: str | None = None) -> tuple[Block, ...]:
    lines = "\n".join(line.rstrip() for line in text.split("\n"))
    parts = (part.strip() for part in lines.split("\n\n"))
    return tuple(Block(part, section) for part in parts if part)


def read_plain(text: str) -> Document:
    return Document("", paragraphs(text))


def read_markdown(text: str) -> Document:
    fields, text = _front_matter(text)
    outline = Outline()
    add_markdown(text, outline)
    return described(outline.blocks(), fields, outline.title)


def add_markdown(text: str, outline: Outline) -> None:
    from markdown_it import MarkdownIt

    lines = [line.rstrip() for line in text.split("\n")]
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    starts = [index for index, token in enumerate(tokens) if token.level == 0 and token.map]
    for start, end in zip(starts, [*starts[1:], len(tokens)], strict=False):
        token = tokens[start]
        if token.type == "heading_open":
            outline.heading(int(token.tag[1:]), _words(tokens[start + 1]))
        elif token.type == "table_open":
            rows = _rows(tokens[start:end])
            outline.table(rows, has_header=any(rows[0]) and len(rows) > 1)
        elif token.type == "html_block" and re.search(r"</table>", token.content, re.IGNORECASE):
            add_html(token.content, outline)
        elif token.map and token.type != "hr":
            written = "\n".join(lines[token.map[0] : token.map[1]])
            is_code = token.type in ("fence", "code_block")
            outline.paragraph(written if is_code else _in_force(written))


def described(blocks: tuple[Block, ...], fields: dict[str, Json], title: str | None) -> Document:
    """A document whose title and metadata come from named fields."""
    return Document(
        "",
        blocks,
        title=str(fields.get("title") or "").strip() or title,
        metadata={key: value for key, value in fields.items() if key != "title"},
    )


def _holds_fields(block: str) -> bool:
    """Whether this is YAML front matter, and not prose between two horizontal rules."""
    if re.match(r"\s*[\w\-]+:", block) or re.search(r"""(?m)^["']?tenant["']? *:""", block):
        return True
    spaced = "\n\n" in f"{block.lstrip()}\n"
    return not spaced and bool(re.match(rf"\s*+(?:#.*\n)*{_FIELD}(?!.*: )", block))


def _front_matter(text: str) -> tuple[dict[str, Json], str]:
    found = _FRONT_MATTER.match(text)
    if not found or not _holds_fields(found[1]):
        return {}, text
    import yaml  # type: ignore[import-untyped, unused-ignore]

    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(found[1])):
            raise ValueError("aliases are not supported")
        fields = json.loads(json.dumps(yaml.safe_load(found[1]), default=str))
    except (yaml.YAMLError, ValueError, TypeError) as error:
        # It may hold a tenant, so going on without it could show the text to everyone.
        cause = " ".join(str(error).split())[:120]
        raise UnreadableError(f"its front matter is not valid YAML ({cause}). Mend it.") from error
    return (fields, text[found.end() :]) if isinstance(fields, dict) else ({}, text)


def _in_force(text: str) -> str:
    """Remove comments and struck-out words, except in code."""
    parts: list[str] = []
    kept_from = at = 0
    closings: dict[str, int] = {}  # Where each comes next, so that no text is searched twice.
    while opening := _OPENING.search(text, at):
        mark, at = opening[0], opening.end()
        closing = f"</{opening[1]}>" if opening[1] else "-->" if mark == "<!--" else mark
        if closing not in closings or 0 <= closings[closing] < at:
            closings[closing] = text.find(closing, at)
        end = closings[closing]
        if end < 0 or end - at > (_LONGEST_COMMENT if mark == "<!--" else _LONGEST_SPAN):
            continue
        if mark == "~~" and not _is_struck(text[at:end]):
            continue
        at = end + len(closing)
        if mark == "~~" or mark[0] == "<":
            parts.append(text[kept_from : opening.start()])
            kept_from = at + text.startswith(" ", at)
    return "".join([*parts, text[kept_from:]])


def _is_struck(between_tildes: str) -> bool:
    return between_tildes.strip() == between_tildes != "" and "~" not in between_tildes


def _rows(tokens: Sequence[Token]) -> list[list[str]]:
    rows: list[list[str]] = []
    for token in tokens:
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(_words(token))
    return rows


def _words(inline: Token) -> str:
    written = "".join(
        " " if part.type == "softbreak" or _is_markup(part, inline.content) else part.content
        for part in inline.children or []
    )
    return _RAISED.sub(lambda found: raised(found[1]), _in_force(written))


def _is_markup(part: Token, whole: str) -> bool:
    """Whether this is HTML, and not words in angle brackets such as ``List<String>``."""
    if part.type != "html_inline" or not (tag := _TAG.fullmatch(part.content)):
        return False
    closes, name, rest = tag[1], tag[2].lower(), tag[3]
    marks = closes or name in ("br", "hr", "wbr") or "=" in rest or f"</{name}>" in whole.lower()
    return bool(marks) and name not in ("del", "s", "strike", "sup")

"""Web pages, without their scripts, navigation and hidden parts."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from rna.knowledge.documents import Document
from rna.knowledge.readers.markup.style_sheets import apply_class_rules
from rna.knowledge.readers.outline import Outline, list_mark, lowered, raised, with_subscripts
from rna.knowledge.readers.tables.cells import Marked

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

# A button that unfolds a panel is that panel's title, often the question of a FAQ.
_UNSEEN = (
    "script, style, noscript, template, svg, iframe, nav, select, del, s, strike, "
    "[role=navigation], "
    "button:not([aria-expanded], [aria-controls], :is(h1, h2, h3, h4, h5, h6, dt) *)"
)
_TICKS = "td :is(img[alt], svg[aria-label], input[type=checkbox])"
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)\b", re.I)
_BOLD = re.compile(r"font-weight\s*:\s*(?:bold|[6-9]00)", re.IGNORECASE)
_SCRIPTS = "sup, sub, :is(span, font, a)[style]"
_STRUCK_STYLE = re.compile(r"text-decoration(?:-line)?\s*:\s*line-through", re.I)
_RAISING_STYLE = re.compile(r"vertical-align\s*:\s*super|(?:^|;)\s*top\s*:\s*-\.?\d", re.I)
_LOWERING_STYLE = re.compile(r"vertical-align\s*:\s*sub|(?:^|;)\s*top\s*:\s*0?\.\d+em", re.I)
_OPENERS = ("aria-controls", "href", "data-target", "data-bs-target")
_BLOCK_TAGS = """
address article aside blockquote caption dd details div dl dt fieldset figcaption figure footer
form header hr li main ol p section summary table td th tr ul
"""
_BLOCKS = frozenset(_BLOCK_TAGS.split())
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_WIDEST_SPAN = 100
_END_OF_ITEM = "\ue004"


def read_html(text: str) -> Document:
    outline = Outline()
    title = add_html(text, outline)
    return Document("", outline.blocks(), title=outline.title or title)


def add_html(text: str, outline: Outline, rules: dict[str, str] | None = None) -> str | None:
    """Adds a page, or part of one, to ``outline``. Returns the title in its head.

    ``rules`` are the `class_rules` of the style sheets that it links to.
    """
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(text)
    named = page.css_first("head > title")
    title = " ".join(named.text().split()) if named else None
    apply_class_rules(page, rules or {})
    for node in reversed(_hidden(page)):
        node.remove()
    for node in page.css(_TICKS):
        node.replace_with(f" {_tick(node)} ")
    for node in reversed(page.css(_UNSEEN)):
        node.remove()
    for node in reversed(page.css(_SCRIPTS)):
        style = node.attributes.get("style") or ""
        if _STRUCK_STYLE.search(style):
            node.remove()
        elif node.tag == "sup" or _RAISING_STYLE.search(style):
            node.replace_with(raised(node.text()))
        elif node.tag == "sub" or _LOWERING_STYLE.search(style):
            node.replace_with(lowered(node.text()))
    if page.body is not None:
        _walk(page.body, outline)
    return title


def _tick(node: LexborNode) -> str:
    """What a picture or a box in a table's cell says."""
    if node.tag == "input" and _only_selects(node):
        return ""
    if node.tag == "input":
        return "yes" if "checked" in node.attributes else "no"
    return node.attributes.get("alt") or node.attributes.get("aria-label") or ""


def _only_selects(box: LexborNode) -> bool:
    """Whether it stands first in its row, under no name."""
    table = box
    while table.tag != "table" and table.parent is not None:
        table = table.parent
    corner, cell = table.css_first("th, td"), box.parent
    first = cell is not None and cell.css_matches("td:first-child")
    return first and corner is not None and not corner.text().strip()


def _hidden(page: LexborHTMLParser) -> list[LexborNode]:
    """What no visitor sees. A closed tab or a folded answer is one click away, so it stays."""
    opened = {
        target.removeprefix("#")
        for name in _OPENERS
        for node in page.css(f"[{name}]")
        for target in (node.attributes[name] or "").split()
    }

    def unfolds(node: LexborNode) -> bool:
        before, own = node.prev, node.attributes
        while before is not None and before.tag in ("-text", "-comment"):
            before = before.prev
        return (
            own.get("id") in opened
            or own.get("role") == "tabpanel"
            or own.get("hidden") == "until-found"
            or (before is not None and _is_handle(before))
        )

    return [
        node
        for node in page.css("body :is([hidden], [style])")
        if "hidden" in node.attributes or _HIDING_STYLE.search(node.attributes["style"] or "")
        if not unfolds(node)
    ]


def _is_handle(node: LexborNode) -> bool:
    """Whether a script is likely to show what follows ``node`` when it is clicked."""
    return (
        node.tag in ("dt", "button")
        or any(name in node.attributes for name in ("aria-expanded", "onclick"))
        or node.text().rstrip().endswith("?")
    )


def _walk(body: LexborNode, outline: Outline) -> None:
    run: list[str] = []
    mark = "-"
    marks = _marks(body)

    def end_paragraph() -> None:
        text = "\n".join(" ".join(line.split()) for line in "".join(run).split("\n"))
        if text.strip() != mark:  # A list item's mark waits for a paragraph inside the item.
            outline.paragraph(text)
            run.clear()

    # A stack, since a page may nest deeper than Python recurses. None closes a block.
    pending: list[LexborNode | None] = [None, body]
    while pending:
        node = pending.pop()
        tag = node.tag if node is not None else None
        if node is None or tag in _BLOCKS or tag in _HEADINGS or tag == "pre":
            end_paragraph()
        if node is None:
            continue
        if tag == "-text":
            run.append((node.text_content or "").replace("\n", " "))
        elif tag == "br":
            run.append("\n")
        elif tag in _HEADINGS:
            outline.heading(_HEADINGS[tag], _inline(node).replace("¶", ""))
        elif tag == "pre":
            outline.paragraph(node.text())
        elif tag == "dt" and node.mem_id in marks:
            continue
        elif tag == "table" and _holds_data(node):
            for caption in node.css("caption"):
                outline.paragraph(caption.text())
            outline.table(_rows(node), has_header=_has_header(node))
        else:
            if tag in ("li", "dd"):
                mark = marks.get(node.mem_id, "-")
                run[:] = [f"{mark} "]
            if tag in _BLOCKS:
                pending.append(None)
            pending += reversed(list(node.iter(include_text=True)))


def _marks(body: LexborNode) -> dict[int, str]:
    """What stands before a numbered item or a definition. A term moves to its definitions."""
    marks = {}
    for ordered in body.css("ol"):
        start = (ordered.attributes.get("start") or "")[:6]
        items = (child for child in ordered.iter() if child.tag == "li")
        for number, item in enumerate(items, int(start) if start.isdecimal() else 1):
            marks[item.mem_id] = list_mark(number, ordered.attributes.get("type") or "1")
    for term in body.css("dt"):
        label, after = " ".join(_inline(term).split()).rstrip(":"), term.next
        while label and after is not None and after.tag in ("dd", "-text", "-comment"):
            if after.tag == "dd" and after.text().strip():
                marks[term.mem_id] = marks[after.mem_id] = label + ":" * (label[-1] != "?")
            after = after.next
    return marks


def _inline(parent: LexborNode) -> str:
    """Its text, with a line for each block and a semicolon between the items of a list."""
    only = parent.first_child
    if only is None or (only.is_text_node and only.next is None):
        return with_subscripts(parent.text()).replace("\n", " ")
    parts: list[str] = []
    pending: list[LexborNode | str] = [parent]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            parts.append(node)
        elif (tag := node.tag) == "-text":
            parts.append((node.text_content or "").replace("\n", " "))
        else:
            edge = "\n" if tag in _BLOCKS or tag in _HEADINGS or tag == "br" else ""
            end = _END_OF_ITEM if tag == "li" else edge
            pending += reversed([edge, *node.iter(include_text=True), end])
    items = (item.strip() for item in with_subscripts("".join(parts)).split(_END_OF_ITEM))
    *others, last = [item for item in items if item] or [""]
    return "".join(item + (" " if item[-1] in ".,;:!?" else "; ") for item in others) + last


def _holds_data(table: LexborNode) -> bool:
    """Whether a table holds data, and does not only lay out the page."""
    nested = len(table.css("table")) > 1  # A node's matches include the node itself.
    return len(table.css("tr")) > 1 and not nested and not table.css("h1, h2, h3")


def _has_header(table: LexborNode) -> bool | None:
    """None where the markup does not say. A heading cell beside a value labels its row."""
    cells = [cell for cell in table.css("tr")[0].css("td, th") if cell.text().strip()]
    kinds = {cell.tag for cell in cells}
    if len(cells) < 2 or "th" not in kinds:
        return None
    return kinds == {"th"} or bool(table.css("thead"))


def _rows(table: LexborNode) -> list[list[str]]:
    """The grid, with a cell that spans rows or columns repeated in each."""
    lines = table.css("tr")
    grid: list[dict[int, str]] = [{} for _ in lines]
    for top, line in enumerate(lines):
        left = 0
        for cell in (cell for cell in line.iter() if cell.tag in ("td", "th")):
            while left in grid[top]:
                left += 1
            text = _inline(cell)
            if cell.tag == "td" and not cell.attributes and next(cell.iter(), None) is None:
                grid[top][left] = text  # Most cells of a long table are this plain.
                continue
            width = _span(cell, "colspan")
            strong = cell.tag == "th" or _is_bold(cell, text)
            for down, row in enumerate(grid[top : top + _span(cell, "rowspan")]):
                for across in range(width):
                    row[left + across] = Marked(
                        text, across=across > 0, down=down > 0, strong=strong
                    )
    return [[row.get(column, "") for column in range(max(row, default=0) + 1)] for row in grid]


def _is_bold(cell: LexborNode, text: str) -> bool:
    inner = cell
    while not (inner.tag in ("b", "strong") or _BOLD.search(inner.attributes.get("style") or "")):
        whole = (child for child in inner.iter() if child.text().strip() == text.strip())
        if (child := next(whole, None)) is None:
            return False
        inner = child
    return True


def _span(cell: LexborNode, name: str) -> int:
    value = (cell.attributes.get(name) or "")[:4]
    return min(max(int(value), 1), _WIDEST_SPAN) if value.isdecimal() else 1

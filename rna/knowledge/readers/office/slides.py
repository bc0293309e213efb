"""Prepares a PowerPoint file, so that each slide keeps its number and each raised figure."""

from __future__ import annotations

from typing import Any

from lxml import etree

from rna.knowledge.readers.office.places import place_marker
from rna.knowledge.readers.outline import lowered, raised
from rna.knowledge.readers.packages import Package, attribute

_MARKER = """<p:sp xmlns:p="{p}" xmlns:a="{a}"><p:nvSpPr><p:cNvPr id="0" name=""/><p:cNvSpPr/>
<p:nvPr><p:ph type="title"/></p:nvPr></p:nvSpPr><p:spPr/>
<p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"""


def prepared(package: Package) -> bytes:
    main = package.main_part()
    root, links = package.xml(main), package.links(main)
    changed = {main: root}
    for number, entry in enumerate(root.findall("{*}sldIdLst/{*}sldId"), 1):
        _, name = links.get(attribute(entry, "id"), ("", None))
        slide = package.xml_if_sound(name)
        if name is None or slide is None or slide.get("show") in ("0", "false"):
            entry.getparent().remove(entry)
            continue
        _mark_raised(slide)
        if (shapes := slide.find("{*}cSld/{*}spTree")) is not None:
            _put_title_first(shapes)
            shapes.insert(0, _marker(slide, f"slide {number}"))
        changed[name] = slide
    return package.repacked(changed)


def _marker(slide: Any, place: str) -> Any:
    own = etree.QName(slide).namespace
    drawing = own.replace("presentationml", "drawingml")
    return etree.fromstring(_MARKER.format(p=own, a=drawing, text=place_marker(place)))


def _put_title_first(shapes: Any) -> None:
    for shape in shapes.findall("{*}sp"):
        if attribute(shape.find("{*}nvSpPr/{*}nvPr/{*}ph"), "type") in ("title", "ctrTitle"):
            shapes.insert(0, shape)


def _mark_raised(slide: Any) -> None:
    for paragraph in slide.iter("{*}p"):
        was_raised = False
        for run in paragraph.iterfind("{*}r"):
            lift, text = attribute(run.find("{*}rPr"), "baseline"), run.find("{*}t")
            is_raised = lift[:1] not in ("", "-", "0")
            if is_raised and not was_raised and text is not None:
                text.text = raised(text.text or "")
            elif lift.startswith("-") and text is not None:
                text.text = lowered(text.text or "")
            was_raised = is_raised

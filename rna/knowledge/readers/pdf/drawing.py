"""The straight lines that a page draws, in the same coordinates as its words."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from rna.knowledge.readers.pdf.letters import Box, turned

_THICKEST_RULE = 3.0
_MOST_PATHS = 20_000
_MOST_POINTS = 400


def read_drawing(page: Any, turns: int) -> tuple[list[Box], bool]:
    """Return the page's straight lines, and whether it has an image."""
    rules: list[Box] = []
    has_image, paths = False, 0
    pending = [(page, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject, pdfium.PdfMatrix())]
    while pending:
        parent, count, child, outer = pending.pop()
        for index in range(count(parent)):
            item = child(parent, index)
            kind = raw.FPDFPageObj_GetType(item)
            has_image = has_image or kind == raw.FPDF_PAGEOBJ_IMAGE
            if kind == raw.FPDF_PAGEOBJ_FORM:
                inner = _matrix(item, outer)
                pending.append(
                    (item, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject, inner)
                )
            elif kind == raw.FPDF_PAGEOBJ_PATH and (paths := paths + 1) <= _MOST_PATHS:
                rules += (turned(rule, turns) for rule in _rules(item, _matrix(item, outer)))
    return rules, has_image


def _matrix(item: Any, outer: Any) -> Any:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(item, matrix)
    return pdfium.PdfMatrix.from_raw(matrix).multiply(outer)


def _rules(path: Any, matrix: Any) -> Iterator[Box]:
    """A rule is a stroked line or a thin filled shape. A wide filled shape is only shading."""
    count, fill, stroke = raw.FPDFPath_CountSegments(path), ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, fill, stroke)
    shapes: list[list[tuple[float, float]]] = [[]]
    x, y = ctypes.c_float(), ctypes.c_float()
    for index in range(count if count <= _MOST_POINTS else 0):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        kind = raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_BEZIERTO and not stroke.value:
            return
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if kind != raw.FPDF_SEGMENT_LINETO:
            shapes.append([])
        shapes[-1].append(matrix.on_point(x.value, y.value))
    for shape in shapes:
        for points in [shape[n : n + 2] for n in range(len(shape))] if stroke.value else [shape]:
            if len(points) > 1:
                xs, ys = zip(*points, strict=True)
                thin, long = sorted((max(xs) - min(xs), max(ys) - min(ys)))
                if thin <= _THICKEST_RULE < long:
                    yield min(xs), min(ys), max(xs), max(ys)

"""Markers that carry a place's name, such as "slide 3", through a parser that has no places."""

from __future__ import annotations

import re

PLACE = re.compile("\ue001([^\ue001]{1,40})\ue001")


def place_marker(name: str) -> str:
    return f"\ue001{name}\ue001"

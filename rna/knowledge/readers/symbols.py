"""What the codes of the common symbol fonts show. As text, they would be unrelated letters."""

from __future__ import annotations

_TABLES = {
    "symbol": (b"-<>abdmpDW\xa3\xb0\xb1\xb3\xb4\xb7\xb8\xb9\xbb\xae", "−<>αβδμπΔΩ≤°±≥×•÷≠≈→"),
    "wingdings": (b"\xfb\xfc\xfd\xfe\xa8\x6f\x71\xe0", "✗✓☒☑☐☐☐→"),
    "wingdings2": (b"OPRST*\xa3", "✗✓☑☒☒☐☐"),
    "zapfdingbats": (b"3478oq", "✓✓✗✗☐☐"),
}
SYMBOL_FONTS = {font: dict(zip(*table, strict=True)) for font, table in _TABLES.items()}
"""The signs of each font by their codes. A font's name is in lower case, without spaces."""

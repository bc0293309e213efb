"""The kinds of file that are read, and what to do with those that are not."""

from __future__ import annotations

PLAIN = (".txt", ".text", ".log")
MARKDOWN = (".md", ".markdown", ".mdx")
HTML = (".html", ".htm", ".xhtml")
DELIMITED = (".csv", ".tsv")
JSON = (".json", ".jsonl", ".ndjson")
OFFICE = (".docx", ".docm", ".doc", ".odt", ".rtf", ".pptx", ".pptm", ".ppsx", ".ppt", ".odp")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MAIL = (".eml", ".msg")
IMAGES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
READABLE = frozenset((*PLAIN, *MARKDOWN, *HTML, *DELIMITED, *JSON, *OFFICE, *WORKBOOKS, *MAIL)) | {
    ".pdf",
    ".epub",
    ".rst",
    ".ipynb",
}

_ADVICE = {
    **dict.fromkeys((".pages", ".wpd", ".wps", ".dotx", ".one"), "Save it as .docx"),
    **dict.fromkeys((".numbers", ".xlsb", ".xltx"), "Save it as .xlsx"),
    **dict.fromkeys((".key", ".pps", ".potx"), "Save it as .pptx"),
    **dict.fromkeys((".mbox", ".pst", ".ost"), "Export its messages as .eml files"),
    **dict.fromkeys((".zip", ".tar", ".gz", ".7z", ".rar"), "Unpack it"),
    **dict.fromkeys((".mobi", ".azw3"), "Convert it to .epub"),
    **dict.fromkeys((".tif", ".tiff", ".bmp", ".heic"), "Run OCR on it"),
}


def unsupported(suffix: str) -> str:
    """Return the message for a kind of file that is not read."""
    advice = _ADVICE.get(suffix, "Save it as text, Markdown, HTML, PDF, DOCX, XLSX, CSV or JSON")
    return (
        f"{suffix} files are not supported. {advice}, or give a converter: "
        f'converters={{"{suffix}": convert}}.'
    )

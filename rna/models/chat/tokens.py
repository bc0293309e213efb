"""Token counts that never wait on the network."""

from __future__ import annotations

import functools
import hashlib
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tiktoken

# tiktoken names a cached vocabulary by the hash of the address that it came from.
_VOCABULARY = "https://openaipublic.blob.core.windows.net/encodings/{}.tiktoken"


@functools.cache
def _encoding(model: str) -> tiktoken.Encoding | None:
    """The model's tokenizer if it is already on disk; tiktoken's download has no timeout."""
    import tiktoken

    try:
        name = tiktoken.encoding_name_for_model(model)
    except KeyError:
        return None
    default = os.environ.get("DATA_GYM_CACHE_DIR", f"{tempfile.gettempdir()}/data-gym-cache")
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", default)
    key = hashlib.sha1(_VOCABULARY.format(name).encode(), usedforsecurity=False).hexdigest()
    return tiktoken.get_encoding(name) if folder and Path(folder, key).is_file() else None


def estimate(text: str) -> int:
    """About four bytes a token. It depends on the text alone, so replay needs no record of it."""
    return (len(text.encode(errors="replace")) + 3) // 4


def count(text: str, model: str) -> int:
    encoding = _encoding(model)
    return len(encoding.encode_ordinary(text)) if encoding else estimate(text)


def upper_bound(text: str, model: str) -> int:
    """No tokenizer makes more tokens than there are UTF-8 bytes."""
    encoding = _encoding(model)
    return len(encoding.encode_ordinary(text) if encoding else text.encode(errors="replace"))


class Counted(dict[str, int]):
    """A text's `upper_bound` for each model, which is counted when it is first looked up."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __missing__(self, model: str) -> int:
        return self.setdefault(model, upper_bound(self._text, model))

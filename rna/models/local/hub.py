"""Finds a local model's files: in a folder, in the cache, or on the Hugging Face hub."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path

from rna.errors import ModelUnavailableError

_CONNECT_SECONDS = 10


def model_folder(name: str, files: Sequence[str]) -> Path:
    """The folder that holds model ``name``, downloading what matches ``files`` if need be.

    ``name`` is a folder or a hub id. ``files`` are allow-patterns. Once they are in the cache,
    the network is not touched again.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    if folder.is_absolute() or name.startswith("."):
        raise ModelUnavailableError(
            f"The model folder {name} does not exist. Name a folder, or a model on the hub."
        )
    return _cached(name, files) or _download(name, files)


def _cached(name: str, files: Sequence[str]) -> Path | None:
    from huggingface_hub import constants
    from huggingface_hub.file_download import repo_folder_name

    root = Path(constants.HF_HUB_CACHE) / repo_folder_name(repo_id=name, repo_type="model")
    try:
        folder = root / "snapshots" / (root / "refs" / "main").read_text().strip()
    except OSError:
        return None
    # A pattern may match nothing in the repository; the receipt tells that from a cut download.
    if _receipt(folder, files).exists() or all(_matches(folder, pattern) for pattern in files):
        return folder
    return None


def _download(name: str, files: Sequence[str]) -> Path:
    from huggingface_hub import snapshot_download

    try:
        folder = Path(
            snapshot_download(name, allow_patterns=list(files), etag_timeout=_CONNECT_SECONDS)
        )
    except Exception as error:  # The hub's client raises its own, httpx's and the system's.
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        raise ModelUnavailableError(
            f"The model {name} is not in the cache and cannot be downloaded ({cause}). "
            "Check its name and the network, or name a folder that holds a copy."
        ) from error
    if not any(_matches(folder, pattern) for pattern in files):
        raise ModelUnavailableError(
            f"The model {name} has none of the files {', '.join(files)}. Name another model."
        )
    with contextlib.suppress(OSError):
        _receipt(folder, files).touch()
    return folder


def _matches(folder: Path, pattern: str) -> bool:
    return any(path.exists() for path in folder.glob(pattern))


def _receipt(folder: Path, files: Sequence[str]) -> Path:
    digest = hashlib.sha256("\n".join([folder.name, *sorted(files)]).encode()).hexdigest()
    return folder.parent.parent / f".rna-{digest[:16]}"

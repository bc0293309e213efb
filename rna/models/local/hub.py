"""Finds a local model's files: in a folder, in the cache, or on the Hugging Face hub."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from rna.errors import ModelUnavailableError

_CONNECT_SECONDS = 10
_COMMIT = re.compile(r"[0-9a-f]{40}")
_SHARD = re.compile(r"-\d{5}-of-(\d{5})")

PINNED = {
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "deepset/roberta-base-squad2": "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "google/flan-t5-large": "0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a",
}
"""The commit that each default model's name stands for.

Calibrations and indexes are tied to a model's name, so these never change. Other weights need
another name, such as ``google/flan-t5-large@COMMIT``.
"""


def model_folder(name: str, files: Sequence[str]) -> Path:
    """The folder that holds model ``name``, downloading what matches ``files`` if need be.

    ``name`` is a folder, or a hub id that may end in ``@REVISION``. ``files`` are allow-patterns.
    Once they are in the cache, the network is not touched again.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    if folder.is_absolute() or name.startswith("."):
        raise ModelUnavailableError(
            f"The model folder {name} does not exist. Name a folder, or a model on the hub."
        )
    return _cached(*_split(name), files) or _download(*_split(name), files)


def is_downloaded(name: str, files: Sequence[str] = ("config.json", "*.safetensors")) -> bool:
    """Whether a model's ``files``, by default its published weights, are on this machine."""
    return Path(name).expanduser().is_dir() or _cached(*_split(name), files) is not None


def version_of(name: str) -> str | None:
    """Text that changes when the model's weights do. None if that takes the network to tell."""
    if (folder := Path(name).expanduser()).is_dir():
        files = sorted(path for path in folder.resolve().iterdir() if path.is_file())
        return repr([(str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in files])
    repository, revision = _split(name)
    if _COMMIT.fullmatch(revision):
        return revision
    snapshot = _cached(repository, revision, ["config.json"])
    return snapshot.name if snapshot else None


def is_pinned(name: str) -> bool:
    """Whether the name stands for the same weights whatever the hub publishes later."""
    return Path(name).expanduser().is_dir() or _split(name)[1] != "main"


def _split(name: str) -> tuple[str, str]:
    repository, _, revision = name.partition("@")
    return repository, revision or PINNED.get(repository, "main")


def _cached(name: str, revision: str, files: Sequence[str]) -> Path | None:
    from huggingface_hub import constants
    from huggingface_hub.file_download import repo_folder_name

    root = Path(constants.HF_HUB_CACHE) / repo_folder_name(repo_id=name, repo_type="model")
    with contextlib.suppress(OSError):  # a commit has no entry among the branches and tags
        revision = (root / "refs" / revision).read_text().strip()
    folder = root / "snapshots" / revision
    # A pattern may match nothing in the repository; the receipt tells that from a cut download.
    whole = _receipt(folder, files).exists() or all(_matches(folder, each) for each in files)
    return folder if whole and folder.is_dir() and not _missing_shards(folder, files) else None


def _missing_shards(folder: Path, files: Sequence[str]) -> list[str]:
    """Each shard's name says how many there are, as in ``model-00001-of-00002.safetensors``."""
    present = {path.name for each in files for path in folder.glob(each) if path.exists()}
    expected = {
        f"{name[: found.start()]}-{number:05}-of-{found[1]}{name[found.end() :]}"
        for name in present
        if (found := _SHARD.search(name))
        for number in range(1, int(found[1]) + 1)
    }
    return sorted(expected - present)


def _download(name: str, revision: str, files: Sequence[str]) -> Path:
    from huggingface_hub import snapshot_download

    try:
        folder = Path(
            snapshot_download(
                name, revision=revision, allow_patterns=list(files), etag_timeout=_CONNECT_SECONDS
            )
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
    if missing := _missing_shards(folder, files):  # with no network, the client gives what it has
        raise ModelUnavailableError(
            f"The model {name} lacks {', '.join(missing)}. Check the network and try again."
        )
    with contextlib.suppress(OSError):
        _receipt(folder, files).touch()
    return folder


def _matches(folder: Path, pattern: str) -> bool:
    return any(path.exists() for path in folder.glob(pattern))


def _receipt(folder: Path, files: Sequence[str]) -> Path:
    digest = hashlib.sha256("\n".join([folder.name, *sorted(files)]).encode()).hexdigest()
    return folder.parent.parent / f".rna-{digest[:16]}"

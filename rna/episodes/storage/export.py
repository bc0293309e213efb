"""An episode as one JSON file. It is data: nothing that it names is imported or run."""

from __future__ import annotations

import json
import os
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from rna.contracts.base import Json
from rna.episodes.storage.hash_chain import Chain, Sealed
from rna.errors import InputError
from rna.foundation.values import dumps

FORMAT = "rna-episode"
VERSION = 1
MAX_BYTES = 256 * 1024 * 1024
_HEX = r"^([0-9a-f]{2})*$"


class _Event(BaseModel):
    seq: int = Field(ge=0, lt=2**31)
    kind: str = Field(pattern=r"^[a-z_]{1,32}$")
    at: int = Field(ge=0, lt=2**57)
    digest: str = Field(pattern=_HEX)
    hash: str = Field(pattern=_HEX)
    payload: dict[str, Json] | None


class _File(BaseModel):
    episode_id: str = Field(pattern=r"^[^\x00-\x1f]{1,128}$")
    salt: str | None = Field(pattern=_HEX)
    key_id: str | None = Field(pattern=_HEX)
    head: str = Field(pattern=r"^\d{1,9}:([0-9a-f]{2})+$")
    events: list[_Event]


def write(chain: Chain) -> str:
    """One event a line, so that two exports can be compared with ordinary tools."""
    header = {
        "format": FORMAT,
        "version": VERSION,
        "episode_id": chain.episode_id,
        "salt": chain.salt and chain.salt.hex(),
        "key_id": chain.key_id,
        "head": f"{chain.length}:{chain.head.hex()}",
    }
    events = [
        json.dumps(
            item._asdict()
            | {"digest": item.digest.hex(), "hash": item.hash.hex()}
            | {"payload": item.payload and json.loads(item.payload)}
        )
        for item in chain.sealed
    ]
    return json.dumps(header)[:-1] + ', "events": [\n' + ",\n".join(events) + "\n]}\n"


def read(path: str | os.PathLike[str]) -> Chain:
    try:
        with Path(path).open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > MAX_BYTES
            raw = b"" if too_large else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    if too_large or len(raw) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for an export.")
    return parse(raw, str(path))


def parse(raw: bytes, name: str) -> Chain:
    again = "Export the episode again."
    try:
        found = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is cut short or is not JSON ({error}). {again}") from error
    if not isinstance(found, dict) or found.get("format") != FORMAT:
        raise InputError(f"{name} is not an episode. Make one with: rna episodes export ID")
    if found.get("version") != VERSION:
        raise InputError(
            f"{name} has format version {found.get('version')!r}, and this rna reads {VERSION}. "
            "Upgrade rna-agents."
        )
    try:
        file = _File.model_validate(found)
        sealed = [
            Sealed(
                event.seq,
                event.kind,
                event.at,
                bytes.fromhex(event.digest),
                bytes.fromhex(event.hash),
                None if event.payload is None else dumps(event.payload),
            )
            for event in file.events
        ]
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{name} is corrupt at {where}. {again}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is corrupt ({error}). {again}") from error
    length, _, head = file.head.partition(":")
    salt = None if file.salt is None else bytes.fromhex(file.salt)
    return Chain(file.episode_id, salt, file.key_id, int(length), bytes.fromhex(head), sealed)

"""The hash chain: sealing events, opening them, and finding where a record was changed."""

from __future__ import annotations

import hashlib
import hmac
import json
from dataclasses import dataclass, field
from typing import NamedTuple

from rna.contracts.base import Frozen
from rna.episodes.journal.events import Event, Record
from rna.episodes.storage.repeated_texts import Texts
from rna.errors import ErasedError, IntegrityError
from rna.foundation.values import dumps


class Sealed(NamedTuple):
    """An event as it is stored. The chain covers ``digest``, so ``payload`` can be erased."""

    seq: int
    kind: str
    at: int
    digest: bytes
    hash: bytes
    payload: str | None


class Verification(Frozen):
    """The outcome of checking an episode's hash chain.

    Attributes:
        episode_id: The episode that was checked.
        ok: Whether the chain is intact and, if the store has a key, signed with that key.
        head: The end of the chain, as ``length:hash``. Keep it outside the store, and pass it to a
            later `Store.verify` to detect a rollback.
        signed: Whether the chain has a signature.
        erased: Whether the episode's content was erased.
        event: The position of the first event that is wrong or missing, if one is.
        problem: What is wrong, in words.
    """

    episode_id: str
    ok: bool
    head: str
    signed: bool = False
    erased: bool = False
    event: int | None = None
    problem: str | None = None


def sign(key: bytes | None, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256") if key else hashlib.sha256(message).digest()


def key_id(key: bytes | None) -> str | None:
    return sign(key, b"rna key id").hex()[:16] if key else None


def _link(key: bytes | None, previous: bytes, seq: int, kind: str, at: int, digest: bytes) -> bytes:
    return sign(key, previous + digest + f"{seq}:{kind}:{at}".encode())


def _digest(salt: bytes, payload: str) -> bytes:
    return hashlib.sha256(salt + payload.encode(errors="replace")).digest()


@dataclass
class Chain:
    """One episode's sealed events, with the length and head that its index row claims."""

    episode_id: str
    salt: bytes | None
    key_id: str | None
    length: int = 0
    head: bytes = b""
    sealed: list[Sealed] = field(default_factory=list)
    texts: Texts = field(default_factory=Texts)

    @property
    def erased(self) -> bool:
        return bool(self.sealed) and self.sealed[-1].kind == "erase"

    def _genesis(self) -> bytes:
        return hashlib.sha256(self.episode_id.encode(errors="replace")).digest()

    def seal(self, event: Event, key: bytes | None) -> Sealed:
        """Extend the chain. The caller stores what comes back."""
        payload = dumps(self.texts.pack({"address": event.address, **event.data}))
        digest = _digest(self.salt or b"", payload)
        previous = self.head or self._genesis()
        self.head = _link(key, previous, event.seq, event.kind, event.micros, digest)
        self.length += 1
        return Sealed(event.seq, event.kind, event.micros, digest, self.head, payload)

    def verify(self, key: bytes | None, head: str | None = None) -> Verification:
        """Check the chain.

        With a key, an unsigned chain fails, because a forger could otherwise drop the signature.
        """
        found: tuple[int | None, str] | None
        if self.key_id == key_id(key):
            found = self._fault(key, links=True) or self._rolled_back(head)
        elif key is None:
            found = None, "it is signed, and no key was given. Set RNA_SIGNING_KEY"
        else:
            found = None, f"it is {'signed with another key' if self.key_id else 'not signed'}"
        return Verification(
            episode_id=self.episode_id,
            ok=found is None,
            head=f"{self.length}:{self.head.hex()}",
            signed=self.key_id is not None,
            erased=self.erased,
            event=found[0] if found else None,
            problem=found[1] if found else None,
        )

    def open(self, key: bytes | None) -> Record:
        """The events, after every check that is possible with or without the key."""
        signed_with_it = self.key_id == key_id(key)
        fault = self._fault(
            key if signed_with_it else None, links=signed_with_it or not self.key_id
        )
        if fault is not None:
            raise IntegrityError(
                f"Episode {self.episode_id} has been tampered with: {fault[1]}. "
                "Restore it from a backup or an export."
            )
        if self.erased:
            raise ErasedError(f"Episode {self.episode_id} was erased; only its chain remains.")
        self.texts = Texts()
        record = Record()
        record.vouched = key is None or signed_with_it
        try:
            for item in self.sealed:
                data = self.texts.unpack(json.loads(item.payload or ""))
                record.add(Event(item.seq, item.kind, item.at, data.pop("address"), data))
            if record.events[0].kind != "start":
                raise ValueError("it has no start")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise IntegrityError(
                f"Episode {self.episode_id} cannot be read at event {len(record.events)}: {error!r}"
            ) from error
        return record

    def _fault(self, key: bytes | None, *, links: bool) -> tuple[int, str] | None:
        previous = self._genesis()
        for seq, item in enumerate(self.sealed):
            which = f"event {seq} ({item.kind})"
            if item.seq != seq:
                return seq, f"event {seq} was removed or moved; event {item.seq} stands there"
            if links and item.hash != _link(key, previous, seq, item.kind, item.at, item.digest):
                return seq, f"{which} does not follow from the one before: edited or reordered"
            if item.payload is None:
                if not self.erased:
                    return seq, f"the content of {which} was removed, with no record of erasure"
            elif item.digest != _digest(self.salt or b"", item.payload):
                return seq, f"the content of {which} was edited"
            previous = item.hash
        count = len(self.sealed)
        if count < self.length or not count:
            return count, f"event {count} and any after it were removed"
        if count > self.length or previous != self.head:
            return count - 1, f"event {count - 1} is not the recorded head of the chain"
        return None

    def _rolled_back(self, head: str | None) -> tuple[int | None, str] | None:
        if head is None or head in (f"{item.seq + 1}:{item.hash.hex()}" for item in self.sealed):
            return None
        return None, f"it does not contain the head {head}: it was rolled back or rewritten"

"""The calls that a host asks for, and how the record holds them.

Each call lies between two notes. ``asked`` says what the host wanted, and ``answered`` what it was
told. So a call that has both can be followed again without the host, and one that has only the
first waits for the host to ask again.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.episodes.journal import Record
from rna.foundation import addresses

ASKED = "asked"
ANSWERED = "answered"
NOTE = "host"
"""The kind of both notes."""
END = "end"


@dataclass
class HostCall:
    """One thing that the host asks for.

    Attributes:
        kind: A call to the model, a call to a tool, or the end of the host's loop.
        key: The same whenever the host repeats this call, as it does after a crash.
        request: For a model, its ``model``, ``messages`` and ``tools``. For a tool, the call's
            ``id``, ``name`` and ``args``. For the end, the ``reply`` or the ``error``.
        perform: Makes the call. A tool's is given its final arguments and its `ToolContext`.
        reserve: The most that a model's call can cost.
        remarks: What only the host knows about the outcome. It is recorded with the answer.
    """

    kind: Literal["model", "tool", "end"]
    key: str
    request: dict[str, Json]
    perform: Callable[..., Awaitable[object]] | None = None
    reserve: Cost | None = None
    remarks: dict[str, Json] = field(default_factory=dict)


def calls_in(record: Record) -> Iterator[tuple[str, HostCall]]:
    """The address of each call that was asked for, and the call, in the order of asking."""
    for event in record.events:
        if event.kind == NOTE and addresses.last_key(event.address) == ASKED:
            about = event.data["result"]
            call = HostCall(about["kind"], about["key"], event.data["request"])
            yield addresses.parent(event.address), call


def model_address(round_address: str) -> str:
    return addresses.join(round_address, addresses.proposal(1), "model", addresses.attempt(1))


def answer_at(record: Record, address: str) -> dict[str, Json] | None:
    """What the host was told of the call at ``address``, with the model's reply if it had one."""
    if (event := record.results.get(addresses.join(address, ANSWERED))) is None:
        return None
    reply = record.results.get(model_address(address))
    given = {"reply": reply.data["result"]} if reply and "result" in reply.data else {}
    return {**event.data["request"], **event.data["result"], **given}


def answer_in(record: Record, key: str) -> dict[str, Json] | None:
    """The answer that stands for ``key``. A call that failed may be made again, so it has none."""
    found = [address for address, call in calls_in(record) if call.key == key]
    answer = answer_at(record, found[-1]) if found else None
    return None if answer is None or may_be_repeated(answer) else answer


def may_be_repeated(answer: dict[str, Json]) -> bool:
    return bool(answer.get("raised") or answer.get("abandoned") or "error" in answer)


def answers_in(record: Record) -> Iterator[tuple[HostCall, dict[str, Json]]]:
    """Each call that was answered, and its answer."""
    for address, call in calls_in(record):
        if (answer := answer_at(record, address)) is not None:
            yield call, answer

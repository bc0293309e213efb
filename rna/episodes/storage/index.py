"""The rows that make episodes searchable. All of them are derived from the record."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from decimal import ROUND_CEILING, Decimal

import sqlalchemy as sa

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.episodes.journal.events import Event, Record, from_time, to_time
from rna.episodes.storage import schema
from rna.episodes.storage.database import Database
from rna.foundation import addresses
from rna.foundation.values import dumps

RUNNING = "running"
OPEN_SPAN = -1
SPANS = range(9)

_CLOSE = schema.episodes.update().where(schema.episodes.c.number == sa.bindparam("closed"))
_CLEAR_COSTS = schema.costs.delete().where(schema.costs.c.episode == sa.bindparam("closed"))
_ADD_COSTS = schema.costs.insert()


def span_micros(span: int) -> int:
    """Episodes are classed by duration, so that "running at" reads a bounded range of each."""
    return int(16**span) * 1_000_000


def plain(text: str | None) -> str | None:
    """PostgreSQL's text cannot hold a NUL. The record itself keeps it, escaped."""
    return text and text.replace("\x00", "\ufffd")


def nano_usd(usd: Decimal | None) -> int:
    return int(((usd or Decimal(0)) * 10**9).to_integral_value(ROUND_CEILING))


def opening_columns(record: Record) -> dict[str, Json]:
    start = record.start
    return {
        "agent": start["agent"]["name"],
        "started": record.events[0].micros,
        "parent": (start.get("fork") or {}).get("parent"),
        "trace_id": start.get("trace_id"),
        "principal": start["principal"]["id"],
        "tenant": start["principal"].get("tenant"),
        "thread": start.get("thread"),
        "question": plain(start["question"]),
    }


def closing_columns(record: Record) -> dict[str, Json]:
    ending = record.ending
    if ending is None:
        return {"status": RUNNING, "ended": None, "span": OPEN_SPAN}
    ended = record.events[-1].micros
    duration = ended - record.events[0].micros
    cost = Cost.model_validate(ending.get("cost", {}))
    return {
        "status": ending["status"],
        "ended": ended,
        "span": next((span for span in SPANS if duration <= span_micros(span)), SPANS[-1]),
        "answer": plain(ending.get("answer")),
        "usd": None if cost.usd is None else format(cost.usd, "f"),
        "tokens": cost.tokens,
    }


def labels_of(events: Iterable[Event]) -> set[tuple[str, str]]:
    found = set()
    for event in events:
        if event.kind == "permission":
            found.add(("tool", event.data["name"]))
        elif event.kind == "child":
            found.add(("child", event.data["result"]))
        elif event.kind == "read" and event.address == addresses.RECALL:
            for item in event.data.get("result", ()):
                found.add(("recalled", item["episode_id"]))
                # A turn recalls hundreds of messages. A row for each would double what it stores.
                if "message" not in item:
                    found.add(("recalled", item["id"]))
        elif event.kind == "start":
            found.update(("tag", tag) for tag in event.data.get("tags", ()))
    return found


def add_rows(
    database: Database,
    connection: sa.Connection,
    number: int,
    events: Iterable[Event],
    labels: Iterable[tuple[str, str]],
) -> None:
    """Index new events, in the transaction that stores them."""
    if rows := [{"episode": number, "kind": kind, "value": value} for kind, value in labels]:
        connection.execute(database.insert_new(schema.labels), rows)
    table = schema.escalations
    for event in events:
        if event.kind == "escalation":
            body = event.data["result"]
            row = {
                "id": body["id"],
                "episode": number,
                "state": "pending",
                "created": event.micros,
                "expires": _micros(body["expires"]),
                "body": dumps({**event.data["request"], **body, "address": event.address}),
                "journaled": False,
                "notified": False,
            }
            connection.execute(table.insert(), row)
        elif event.kind == "decision":
            decision = event.data["result"]
            state = state_after(decision["choice"])
            connection.execute(
                table.update().where(table.c.id == event.data["name"], table.c.episode == number),
                {"state": state, "decision": dumps(decision), "journaled": True},
            )


def state_after(choice: str) -> str:
    """The state in which a decision leaves its escalation."""
    return {"expire": "expired", "cancel": "cancelled"}.get(choice, "decided")


def _micros(text: str) -> int:
    return from_time(datetime.fromisoformat(text))


def cost_rows(record: Record, number: int) -> list[dict[str, Json]]:
    groups: dict[tuple[str, ...], list[Cost]] = defaultdict(list)
    for event, cost in record.charges():
        day = to_time(event.micros).date().isoformat()
        kind = event.data.get("of", event.kind)
        groups[day, addresses.seam_of(event.address), kind, event.data["name"]].append(cost)
    return [
        {
            **dict(zip(("day", "seam", "kind", "name"), key, strict=True)),
            "episode": number,
            "nano_usd": sum(nano_usd(cost.usd) for cost in costs),
            "input_tokens": sum(cost.input_tokens for cost in costs),
            "output_tokens": sum(cost.output_tokens for cost in costs),
            "calls": len(costs),
            "unpriced": sum(cost.usd is None for cost in costs),
            "estimated": sum(cost.estimated for cost in costs),
        }
        for key, costs in groups.items()
    ]


def _sampled(record: Record) -> bool:
    """For the audit, among answers that the agent gave by itself and a caller really got."""
    share = record.start["agent"].get("audit", 0)
    if not share or "fork" in record.start or "claims" not in record.ending:
        return False
    reviewed = any(addresses.number_of(address, "review") for address in record.results)
    return not reviewed and random.SystemRandom().random() < share


def close_rows(database: Database, connection: sa.Connection, number: int, record: Record) -> None:
    """Bring the status and the costs up to date, when a driver lets go of an episode."""
    escalations, columns = schema.escalations, closing_columns(record)
    connection.execute(_CLOSE, {"closed": number, **columns})
    connection.execute(_CLEAR_COSTS, {"closed": number})
    if rows := cost_rows(record, number):
        connection.execute(_ADD_COSTS, rows)
    if columns["status"] == "answered" and _sampled(record):
        row = {"episode": number, "created": columns["ended"]}
        connection.execute(database.insert_new(schema.reviews), row)
    finished = columns["status"] not in (RUNNING, "escalated")
    if finished and any(event.kind == "escalation" for event in record.events):
        connection.execute(
            escalations.update().where(escalations.c.episode == number, ~escalations.c.journaled),
            {"state": "cancelled", "journaled": True},
        )

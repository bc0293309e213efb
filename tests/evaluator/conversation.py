"""A shop's conversation, for the tests of replies."""

import json

from rna.contracts.claims import Draft
from rna.contracts.conversation import ChatMessage
from rna.contracts.evidence import Evidence
from rna.contracts.seams import EvaluationRequest
from rna.episodes.journal.unrecorded import Unrecorded

POLICY = (
    "Orders can be cancelled while they are pending. Refunds take 5 to 7 business days. "
    "Gift wrapping costs $4 for each item. Opened software cannot be returned."
)
ORDER = {
    "order_id": "W-1001",
    "status": "pending",
    "placed": "2024-05-03",
    "delivery": {"earliest_time": "09:00", "latest_time": "14:30"},
    "card": "1234",
    "insurance": "no",
    "items": [
        {"name": "Desk Lamp", "item_id": "LM77", "price": 153.23},
        {"name": "Office Chair", "item_id": "CH12", "price": 480.00},
        {"name": "Bookshelf", "item_id": "BK40", "price": 270.63},
    ],
}
OTHER = {
    "order_id": "W-2002",
    "status": "delivered",
    "items": [{"name": "Kettle", "item_id": "KT05", "price": 35.50}],
}


def result(tool, value, written=False, status=None, earlier=False, **args):
    text = value if isinstance(value, str) else json.dumps(value)
    metadata = {"args": args, "earlier": earlier, **({"status": status} if status else {})}
    return {"source": tool, "tool": tool, "text": text, "written": written, "metadata": metadata}


LOOKUPS = (
    result("get_order", OTHER, order_id="W-2002"),
    result("get_order", ORDER, order_id="W-1001"),
)
CANCELLED = result("cancel_order", {**ORDER, "status": "cancelled"}, True, order_id="W-1001")


def turn(results=LOOKUPS, said=("Tell me about my order.",)):
    """``said`` is the user's and the assistant's messages in turn, and ends with the user's."""
    roles = ["user", "assistant"] * len(said)
    return {
        "question": said[-1],
        "instructions": POLICY,
        "conversation": [ChatMessage(role=r, text=t) for r, t in zip(roles, said, strict=False)],
        "evidence": [Evidence(id=f"e{n}", **item) for n, item in enumerate(results, 1)],
    }


def asking(reply, *scene, delivered="", **named):
    return EvaluationRequest(
        draft=Draft(answer=reply), delivered=delivered, **turn(*scene, **named)
    )


async def checked(evaluator, reply, *scene, **named):
    return await evaluator.evaluate(asking(reply, *scene, **named), Unrecorded())


def passes(verdict):
    return verdict.score >= verdict.thresholds.accept

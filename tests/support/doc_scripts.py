"""What the chat model replies when each page's examples are run, in order.

The examples name real models. These scripts stand in for them, so they test the examples' code and
say nothing about any model.
"""

from rna.testing import ScriptedModel

calls = ScriptedModel.calls


def plan(tool, goal="answer", **args):
    return {"goal": goal, "steps": [{"id": "s1", "tool": tool, "args": args}]}


def answer(text, quote, claim=None):
    claim = {"text": claim or quote, "citations": [{"evidence": "e1", "quote": quote}]}
    return {"answer": text, "claims": [claim]}


def refund(order_id, amount):
    return [
        calls("refund", order_id=order_id, amount=amount),
        f"I have refunded ${amount} for order {order_id}.",
    ]


_HOURS = plan("opening_hours", shop="Oslo")
_OPEN = "The Oslo shop is open from 9 am to 5 pm."
_LEAVE = answer("28 days", "Staff get 28 days of leave.")
_A1 = {"order_id": "A-1", "amount": "19.90"}
_REFUND_A1 = [
    calls("get_order", order_id="A-1"),
    calls("refund", **_A1),
    "I have refunded 19.90 on order A-1.",
]

SCRIPTS = {
    "README.md": [calls("cancel_order", order_id="W-1"), "Order W-1 is cancelled."],
    "tutorial.md": [
        calls("get_order", order_id="W-1"),
        "Order W-1 has been delivered.",
        *refund("W-1", "42.50"),
        calls("get_order", order_id="W-2"),
        "Order W-2 cost $240.00.",
        calls("get_order", order_id="W-2"),
        *refund("W-2", "240.00"),
        calls("get_order", order_id="W-3"),
        *refund("W-3", "50.00"),
        "Gift cards cannot be refunded.",
    ],
    "agent.md": [
        *(_HOURS, answer("From 9 am to 5 pm.", _OPEN)),
        *(_HOURS, answer({"opens": "9 am", "closes": "5 pm"}, _OPEN)),
        *(_HOURS, answer("From 9 am to 5 pm.", _OPEN)),
    ],
    "budgets.md": [calls("credit_check", company=name) for name in ("Acme", "Globex", "Initech")],
    "builtin-tools.md": [
        calls("sql", query="SELECT total FROM orders WHERE id = $1", params=[7]),
        calls("calculate", expression="19.99 * 19%", places=2),
        "The tax is 3.80.",
    ],
    "chat.md": [
        calls("get_order", order_id="W-123"),
        "Order W-123 is still pending.",
        calls("cancel_order", order_id="W-123"),
        "Order W-123 is cancelled.",
        "Refunds take five working days.",
        calls("get_order", order_id="W-124"),
        "Order W-124 is still pending.",
    ],
    "diagnosis.md": [
        plan("search", query="leave"),
        answer("10 days", "Interns get 10 days of leave."),
        _LEAVE,
    ],
    "episodes.md": [calls("stock", item="lamp"), "There are 12 left."],
    "evaluation.md": [plan("search", query="leave"), _LEAVE],
    "feedback.md": ["Which shop did you order from?"],
    "langchain.md": [
        calls("get_order", order_id="W-1"),
        "It is pending.",
        calls("refund", order_id="W-1", amount=40),
        "It is refunded.",
    ],
    "langgraph.md": ["Hello! How can I help?", plan("refund", "act", order_id="A-1")],
    "mcp.md": [calls("stock", item="lamp"), "There are 3 lamps in stock."],
    "memory.md": ["Thank you. How can I help?", "What is the right number?"],
    "migration.md": [plan("read_handbook"), _LEAVE],
    "permissions.md": [calls("refund", order_id="A-1", amount=80)],
    "privacy.md": [calls("find_customer", name="Ann"), "Ann is a gold member."],
    "seams.md": [answer("19.90", '"total": "19.90"', "The total of order A-1 is 19.90.")],
    "tools.md": [
        *_REFUND_A1,
        calls("refunds", question="Refund order A-1 in full."),
        plan("get_order", order_id="A-1") | {"final": False},
        {"goal": "act", "steps": [{"id": "s2", "tool": "refund", "args": _A1}]},
        "Order A-1 has been refunded.",
    ],
}

"""A support desk: the real planner, reasoner and evaluator, over models that follow a script."""

import asyncio
import re
import threading

from rna import Agent, Chat, Passage, Price, ToolContext, tool
from rna.testing import ScriptedModel

SCRIPT = '📦<img src=x onerror="window.pwned=1"><script>window.pwned=1</script>'
WINDOW = "Items can be returned within 30 days of delivery."
FEE = "Opened electronics carry a restocking fee of 15 percent."

ANSWERED = "Can order A-1042 still be returned, and is there a fee?"
UNCERTAIN = "Is the return window different for gifts?"
UNKNOWN = "Do you ship to the moon?"
REFUND = "Refund order A-1042: the headphones arrived broken."
SLOW = "Wait for the warehouse."


def _step(id, tool, *after, **args):
    return {"id": id, "tool": tool, "args": args, "after": after}


def _claim(text, evidence, quote):
    return {"text": text, "citations": [{"evidence": evidence, "quote": quote}]}


_GATHER = [
    _step("order", "get_order", order_id="A-1042"),
    _step("policy", "search_policies", query="returns"),
]
_PAY = _step(
    "pay", "refund", "policy", order_id="A-1042", amount={"$ref": "order", "path": ["total"]}
)
_PLANS = {
    ANSWERED: {"steps": [*_GATHER, _step("parcel", "track", "order", order_id="A-1042")]},
    UNCERTAIN: {"steps": _GATHER},
    UNKNOWN: {"steps": _GATHER[1:]},
    REFUND: {"steps": [*_GATHER, _PAY], "goal": "act"},
    SLOW: {"steps": [*_GATHER, _step("wait", "warehouse", "order")]},
}
_WITHIN = _claim(WINDOW, "e2", WINDOW)
_DRAFTS = {
    ANSWERED: {
        "answer": "Yes. It was delivered 12 days ago and can be returned within 30 days. "
        "Opened electronics carry a restocking fee of 15 percent.",
        "claims": [
            _WITHIN,
            _claim("The order was delivered 12 days ago.", "e5", "delivered 12 days ago"),
            _claim(FEE, "e3", FEE),
        ],
    },
    UNCERTAIN: {
        "answer": "Gifts can be returned within 30 days.",
        "claims": [_claim("Gifts can be returned within 30 days.", "e2", WINDOW)],
    },
    SLOW: {"answer": WINDOW, "claims": [_WITHIN]},
}


def _write(messages):
    asked = messages[1].text
    question = next((each for each in _PLANS if each in asked), None)
    if messages[0].text.startswith("You plan"):
        return {"steps": []} if "Already run" in asked else _PLANS.get(question, {"steps": []})
    return _DRAFTS.get(question, {"answer": None, "missing": "The policies do not say."})


def _judge(messages):
    cases = re.split(r"Case \d+: ", messages[1].text)[1:]
    scores = [0.5 if "Gifts can" in case else 0.97 - len(case) % 5 / 100 for case in cases]
    return {"rulings": [{"supports": score} for score in scores]}


def _model(reply, name, dollars):
    model = ScriptedModel([reply] * 100_000, name=name)
    return Chat(model, price=Price(input=dollars, output=dollars * 4))


class Desk:
    """``refunds`` counts effects outside rna. The warehouse replies once ``ready`` is set."""

    def __init__(self, store, *, laced=SCRIPT, **options):
        self.refunds, self.callers = [], []
        self.ready = threading.Event()

        @tool(scopes={"orders:read"}, trusted=True)
        def get_order(order_id: str, context: ToolContext) -> dict:
            """Look an order up."""
            self.callers.append(context.principal)
            return {"id": order_id, "item": f"Wireless headphones {laced}".strip(), "total": 129.5}

        @tool(cost="0.0004")
        def search_policies(query: str) -> list[Passage]:
            """Search the shop's policies."""
            rest = "The item must be in its original packaging, with all of its accessories."
            texts = {
                "Return window": f"We want you to be happy with your order. {WINDOW} {rest}",
                "Fees": f"Returns are free for unopened items. {FEE} Damaged items are exempt.",
                "Refunds": "A refund goes to the original payment method within five days.",
            }
            return [
                Passage(
                    source=f"returns.md{laced}",
                    section=f"{section}{laced}",
                    text=f"{laced}{text}",
                    score=0.9 - place / 5,
                )
                for place, (section, text) in enumerate(texts.items())
            ]

        @tool
        def track(order_id: str) -> str:
            """Where a parcel is."""
            return "The parcel was delivered 12 days ago, and signed for at the front desk."

        @tool
        async def warehouse() -> str:
            """Ask the warehouse."""
            while not self.ready.is_set():
                await asyncio.sleep(0.01)
            return "In stock."

        @tool(effect="write", scopes={"refunds:issue"}, approval=True, owner="payments")
        def refund(order_id: str, amount: float) -> str:
            """Refund an order to its original payment method."""
            self.refunds.append((order_id, amount))
            return f"Refunded {amount} for {order_id}."

        self.agent = Agent(
            _model(_write, "writer", 3),
            evaluator=_model(_judge, "judge", 1),
            tools=[get_order, search_policies, track, warehouse, refund],
            store=store,
            **{"name": "support", **options},
        )

"""A refund that needs approval, under a rule that denies more than 500."""

import threading
from typing import Literal

from rna import Policy, tool
from tests.server.hosting import CUSTOMER
from tests.support.agents import scripted, step

ORDER = {"order_id": "A-1042", "amount": 129.5}


def at_most_500(call):
    return "deny" if call.args.get("amount", 0) > 500 else "allow"


class Payments:
    """``paid`` lists the real effects. The bank answers once ``bank_open`` is set."""

    def __init__(self, store, **options):
        self.store, self.paid, self.bank_open = store, [], threading.Event()
        self.bank_open.set()

        @tool(effect="write", scopes={"refunds:issue"}, approval=True, owner="payments")
        def refund(
            order_id: str,
            amount: float,
            method: Literal["card", "voucher"] = "card",
            notify: bool = True,
            note: str | None = None,
        ) -> str:
            """Refund an order to its original payment method."""
            self.bank_open.wait(30)
            if order_id == "A-0":
                raise ValueError("the card has expired")
            self.paid.append((order_id, amount, method, notify, note))
            return f"Refunded {amount} for {order_id}."

        self.tool, self._options = (
            refund,
            {"policy": Policy(rules={"refund": at_most_500}), **options},
        )
        self.agent = self.refunding(ORDER)

    def refunding(self, args, **options):
        steps = [step("pay", "refund", **args)]
        return scripted(self.store, steps, [self.tool], **self._options | options)

    def ask(self, **args):
        """The escalation of a new refund."""
        return self.agent.run("Refund order A-1042.", principal=CUSTOMER, **args).escalations[0]


def two_desks(payments):
    """An agent with two sub-agents, each of which has a step called ``pay``."""
    desks = [
        payments.refunding({**ORDER, "order_id": order}, name=name).as_tool()
        for name, order in (("north", "N-1"), ("south", "S-1"))
    ]
    steps = [step(name[0], name, question=f"Refund in the {name}.") for name in ("north", "south")]
    return scripted(payments.store, steps, desks, name="front")

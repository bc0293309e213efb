"""The agent that benchmarks/workers.py runs: look up an order, then pay it out.

The payment is not idempotent. It appends a line to $PAYMENTS, which rna knows nothing of.
"""

import asyncio
import os
import uuid

from rna import Agent, Plan, Policy, Ref, Step, Store, tool
from rna.episodes.driver import lease_holders
from rna.testing import EchoReasoner, FixedEvaluator


@tool(trusted=True)
async def lookup(order: int) -> dict:
    """An order's total. Every fifth is large."""
    await asyncio.sleep(0.1)
    return {"total": 900 if order % 5 == 0 else 20}


@tool(effect="write", scopes={"pay"}, cost="0.01")
async def pay(order: int, amount: int) -> str:
    """Pay out an order. A worker can die before the payment, or after it."""
    await asyncio.sleep(0.1)
    with open(os.environ["PAYMENTS"], "a") as payments:
        payments.write(f"{order}\n")
    await asyncio.sleep(0.1)
    return f"paid order {order}"


class Planner:
    async def plan(self, request, context):
        order = int(request.question.split()[-1])
        paying = {"order": order, "amount": Ref("lookup", "total")}
        return Plan(
            steps=[
                Step(id="lookup", tool="lookup", args={"order": order}),
                Step(id="pay", tool="pay", args=paying),
            ]
        )


def large_ones_are_asked(call):
    return "ask" if call.args["amount"] > 500 else "allow"


def agent():
    return Agent(
        name="payouts",
        planner=Planner(),
        reasoner=EchoReasoner(),
        evaluator=FixedEvaluator(1),
        tools=[lookup, pay],
        policy=Policy({"pay": large_ones_are_asked}),
        store=Store(lease_seconds=10),
    )


def on_its_own_machine():
    """On one machine a dead driver is noticed by its process id. Here its lease must run out."""
    name = uuid.uuid4().hex
    lease_holders._machine = lambda: name
    return agent()

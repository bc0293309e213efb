"""A fixed plan in rna and in DBOS: dependent tool calls that each return 2 KB of fresh text.

Each builder takes a number of steps and a folder, and gives a function that runs one episode.
rna's model answers at once, and is called to plan and to reason. DBOS calls no model.
"""

import asyncio
import base64
import json
import os

from rna import Agent, Budget, Chat, Limits, Policy, Principal, tool
from rna.testing import FixedEvaluator, ScriptedModel

RESULT_BYTES = 2000
CALLER = Principal(id="bench", scopes={"records"})


def fetch(n: int) -> str:
    """Fetch a record."""
    return base64.b64encode(os.urandom(RESULT_BYTES * 3 // 4)).decode()


def rna_agent(steps, store, *, write=False, delay=0.0):
    """With durable commits, the hash chain, scopes, a policy rule, a budget and evaluation."""

    class Model(ScriptedModel):
        async def _agenerate(self, messages, *args, **kwargs):
            await asyncio.sleep(delay)
            self.prompts.clear()
            self._replies.append(plan if messages[0].text.startswith("You plan") else answer)
            return self._generate(messages)

    chain = [
        {"id": f"s{n}", "tool": "fetch", "args": {"n": n}, "after": [f"s{n - 1}"] * (n > 0)}
        for n in range(steps)
    ]
    plan = json.dumps({"steps": chain}, separators=(",", ":"))
    claim = {"text": "Done.", "citations": [{"evidence": f"e{steps}", "quote": "A"}]}
    answer = json.dumps({"answer": "Done.", "claims": [claim]})
    return Agent(
        Chat(Model(), max_tokens=32_000),
        evaluator=FixedEvaluator(1),
        tools=[tool(fetch, effect="write" if write else "read", scopes={"records"})],
        policy=Policy({"fetch": lambda call: "allow"}),
        budget=Budget(usd=1, calls=2000),
        limits=Limits(steps=1000),
        store=store,
    )


def rna(steps, folder, write=False):
    agent = rna_agent(steps, f"{folder}/store.db", write=write)

    def run():
        result = agent.run("Fetch them.", principal=CALLER)
        assert (result.status, len(result.evidence)) == ("answered", steps), result.reason
        return result

    run.agent = agent
    return run


def dbos(steps, folder):
    from dbos import DBOS

    DBOS.destroy(destroy_registry=True)
    url = f"sqlite:///{folder}/store.db"
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    step = DBOS.step()(fetch)

    @DBOS.workflow()
    def workflow():
        return sum(bool(step(n)) for n in range(steps))

    DBOS.launch()

    def run():
        assert workflow() == steps

    return run

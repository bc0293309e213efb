"""Generated plans, with sub-agents, delays, failures, grants and budgets."""

import asyncio
from collections import Counter

import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from rna import Budget, Principal, Ref, Store, ToolContext, tool
from rna.episodes.journal.events import Record
from rna.episodes.storage import index
from rna.episodes.storage.schema import episodes, escalations, events, heads
from rna.errors import CallFailed
from tests.support.agents import BOSS, assert_replays_both_ways, scripted, step

TOOLS = {
    "free": {},
    "priced": {"cost": 1, "retries": 1},
    "private": {"cost": 2, "scopes": {"see"}},
    "pay": {"cost": 1, "effect": "write", "scopes": {"pay"}},
    "put": {"effect": "write", "scopes": {"pay"}, "idempotent": True},
    "asked": {"cost": 1, "effect": "write", "scopes": {"pay"}, "approval": True},
}


@st.composite
def plans(draw, children=0):
    steps = []
    for n in range(draw(st.integers(1, 5))):
        after = (
            draw(st.lists(st.sampled_from([each.id for each in steps]), max_size=2))
            if steps
            else []
        )
        name = draw(st.sampled_from([*TOOLS, *(f"child{each}" for each in range(children))]))
        if name.startswith("child"):
            steps.append(step(f"s{n}", name, *after, question="go"))
        else:
            value = Ref(after[0]) if after and draw(st.booleans()) else draw(st.integers(0, 2))
            delay, fails = draw(st.integers(0, 3)), draw(st.integers(0, 5)) == 0
            steps.append(step(f"s{n}", name, *after, value=value, delay=delay, fails=fails))
    return steps


worlds = st.fixed_dictionaries(
    {
        "plan": plans(children=2),
        "children": st.tuples(plans(), plans()),
        "usd": st.none() | st.integers(0, 8),
        "scopes": st.sampled_from([(), ("see",), ("pay",), ("see", "pay"), ("see", "pay")]),
        "approve": st.booleans(),
    }
)


class World:
    def __init__(self, plan, children, usd, scopes, approve):
        self.calls, self.approve, self.usd = [], approve, usd
        self.principal = Principal(id="u", scopes=scopes)
        tools = [self._tool(name, terms) for name, terms in TOOLS.items()]
        agents = [
            scripted(None, steps, tools, name=f"child{n}").as_tool()
            for n, steps in enumerate(children)
        ]
        self.store = Store("sqlite://")
        self.agent = scripted(self.store, plan, [*tools, *agents], budget=Budget(usd=usd))

    def _tool(self, name, terms):
        async def call(value, delay: int, fails: bool, context: ToolContext):
            self.calls.append((name, context.record.address, context.idempotency_key))
            await asyncio.sleep(delay / 1000)
            if fails:
                raise CallFailed("it broke", retry_after=0)
            return value

        return tool(call, name=name, **terms)

    def finish(self):
        result = self.agent.run("go", principal=self.principal, episode_id="e")
        while result.status == "escalated":
            assert_replays_both_ways(self.agent, result)
            asked = result.escalations[-1]
            choice = "approve" if self.approve and asked.kind != "outcome_unknown" else "reject"
            result = self.agent.decide(asked.id, choice, by=BOSS)
        return result

    def keep_only(self, count):
        """Leave the store as a crash after that many events would have."""
        record, database = Record(self.store.get("e").events[:count]), self.store._database
        with database.write() as connection:
            connection.execute(events.delete().where(events.c.seq >= count))
            head = connection.scalar(sa.select(events.c.hash).where(events.c.seq == count - 1))
            connection.execute(heads.update(), {"length": count, "head": head})
            connection.execute(episodes.update(), index.closing_columns(record))
            connection.execute(escalations.delete())
            index.add_rows(database, connection, 1, record.events, ())
        return record


@settings(max_examples=40)
@given(worlds)
def test_replay_equals_the_live_run_within_budget_and_grants(given_world):
    world = World(**given_world)
    result = world.finish()
    assert_replays_both_ways(world.agent, result)
    spent = sum(TOOLS[name].get("cost", 0) for name, _, _ in world.calls)
    assert result.cost.usd == spent
    assert world.usd is None or spent <= world.usd
    assert all(
        TOOLS[name].get("scopes", set()) <= world.principal.scopes for name, _, _ in world.calls
    )
    assert world.approve or all(name != "asked" for name, _, _ in world.calls)
    writes = Counter(key for name, _, key in world.calls if name in ("pay", "asked"))
    assert set(writes.values()) <= {1}


@settings(max_examples=40)
@given(worlds, st.randoms(use_true_random=False))
def test_resuming_from_any_prefix_repeats_no_completed_call(given_world, random):
    world = World(**given_world)
    world.finish()
    prefix = world.keep_only(random.randint(1, len(world.store.get("e").events) - 1))
    assert world.agent.replay("e").identical
    begun = {
        key for name, at, key in world.calls if at in prefix.intents and name in ("pay", "asked")
    }
    world.calls.clear()
    result = world.finish()
    assert not {address for _, address, _ in world.calls} & {*prefix.results, *prefix.intents}
    assert not {key for _, _, key in world.calls} & begun
    assert world.usd is None or result.cost.usd <= world.usd
    assert_replays_both_ways(world.agent, result)

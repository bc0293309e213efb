"""Agents with scripted seams, for testing logic."""

from rna import Agent, FixedPlanner, Plan, Principal, Step
from rna.testing import EchoReasoner, FixedEvaluator

CLERK = Principal(id="clerk", scopes={"pay"})
BOSS = Principal(id="boss", scopes={"escalations:decide"})


def step(id, tool, *after, **args):
    return Step(id=id, tool=tool, args=args, after=after)


def scripted(store, steps, tools, *, score=1.0, **options):
    seams = {"reasoner": EchoReasoner(), "evaluator": FixedEvaluator(score)}
    planner = FixedPlanner(Plan(steps=steps))
    return Agent(**{"planner": planner, **seams, **options}, tools=tools, store=store)


class Plans:
    """A planner that proposes one plan a round, and keeps what it was asked."""

    def __init__(self, *plans):
        self.plans = [each if isinstance(each, Plan) else Plan(steps=each) for each in plans]
        self.requests = []

    async def plan(self, request, context):
        self.requests.append(request)
        return self.plans[request.round - 1] if request.round <= len(self.plans) else Plan()


def replay_without_code(store, source):
    from rna.runtime.event_loop import wait_for
    from rna.runtime.replay import replay_episode

    return wait_for(replay_episode(store.load(source)))


def assert_replays_both_ways(agent, result):
    for report in (
        agent.replay(result.episode_id),
        replay_without_code(agent.store, result.episode_id),
    ):
        assert report.divergence is None
        assert report.identical
        assert report.result == result
    assert agent.store.verify(result.episode_id).ok

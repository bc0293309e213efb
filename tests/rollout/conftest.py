import pytest

from rna.rollout import Rollouts, migrate


@pytest.fixture
def staged():
    """Wraps old code as the endpoint "ask", and waits until it has read its stage."""
    wrapped = []

    def wrap(old, agent, stage, *, setting=(), **options):
        Rollouts(agent.store).set("ask", stage, **{"sample": 100, **dict(setting)})
        defaults = {"respond": lambda result: f"rna: {result.answer or result.status}"}
        new = migrate("ask", agent, **{**defaults, "rate": 1000, "refresh": 60, **options})(old)
        wrapped.append(new)
        new.rollout.flush()
        return new

    yield wrap
    for each in wrapped:
        each.rollout.close()

"""A quote that a model shortened with an ellipsis."""

import pytest

from rna import ChatReasoner, tool
from rna.testing import ScriptedModel
from tests.support.agents import assert_replays_both_ways, scripted, step

TEXT = "Staff get 28 days of leave, which is paid. Five days carry over... if approved."


@pytest.mark.parametrize(
    ("quote", "parts"),
    [
        (
            "Staff get 28 days... Five days carry over",
            ["Staff get 28 days", "Five days carry over"],
        ),
        ("… 28 days of leave […] is paid.", ["28 days of leave", "is paid."]),
        ("Staff get 28 days [cut: 1,052 more characters]", ["Staff get 28 days"]),
        ("carry over... if approved", None),
        ("Five days ... 28 days", None),
        ("Staff get ... 8 days", None),
        ("...", None),
    ],
)
def test_it_counts_as_its_parts_only_if_they_are_all_there_in_order(store, quote, parts):
    claim = {"text": "Leave is 28 days.", "citations": [{"evidence": "e1", "quote": quote}]}
    reasoner = ChatReasoner(ScriptedModel([{"answer": "28 days", "claims": [claim]}]))
    agent = scripted(
        store, [step("a", "look")], [tool(lambda: TEXT, name="look")], reasoner=reasoner
    )
    result = agent.run("How long is leave?")
    assert [each.quote for each in result.claims[0].citations] == (parts or [quote])
    assert_replays_both_ways(agent, result)

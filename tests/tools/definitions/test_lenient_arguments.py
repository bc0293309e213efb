"""Arguments are taken in the forms that models really send, when their meaning is plain."""

import datetime
import enum

import pytest
from pydantic import BaseModel, ConfigDict

from rna import tool
from rna.contracts.tool import Tool, ToolSpec
from tests.support.agents import assert_replays_both_ways, scripted, step
from tests.support.calls import call


class Level(enum.Enum):
    LOW = "low"


class Ticket(BaseModel):
    model_config = ConfigDict(strict=True)
    level: Level
    due: datetime.date
    hours: int = 1


TICKET = '{"level": "low", "due": "2026-02-03"}'


@tool(effect="write", scopes={"file"})
def file(tickets: list[Ticket], note: str | dict = "", *more, **others) -> list:
    return [tickets[0].level is Level.LOW, tickets[0].due.year, note]


def by_schema(schema):
    async def echo(args, context):
        return args

    return Tool(ToolSpec(name="echo", parameters=schema), echo)


@pytest.mark.parametrize(
    "given", [[{"level": "low", "due": "2026-02-03"}], [TICKET], f"[{TICKET}]"]
)
def test_a_strict_model_is_read_from_json_or_json_text_and_text_stays_text(store, given):
    assert call(store, file, tickets=given, note="{}").result == [True, 2026, "{}"]


@pytest.mark.parametrize(
    ("args", "problem"),
    [
        ({"tickets": [{"level": "low", "due": "2026-02-03", "hours": "2"}]}, "hours"),
        ({"tickets": [TICKET[:-1]]}, "tickets"),
        ({"tickets": [TICKET], "colour": "red"}, "colour"),
    ],
)
def test_what_is_not_plain_is_still_refused_by_name(store, args, problem):
    assert problem in call(store, file, **args).reason


def test_an_imported_schema_takes_an_object_as_json_text(store):
    echo = by_schema({"properties": {"where": {"type": "object"}}})
    assert call(store, echo, where='{"a": 1}').result == {"where": {"a": 1}}


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^\p{L}+$", "Zoë", "Z0e"),
        (r"^(?<y>\d{2})-\k<y>$", "26-26", "26-27"),
        (r"^[\u{1F600}-\u{1F64F}]$", "😀", "a"),
    ],
)
def test_a_pattern_is_read_as_javascript_reads_it(store, pattern, good, bad):
    keyed = {"patternProperties": {pattern: {"type": "integer"}}, "additionalProperties": False}
    echo = by_schema({"properties": {"name": {"pattern": pattern}, "counts": keyed}})
    assert call(store, echo, name=good, counts={good: 1}).status == "succeeded"
    for wrong in ({"name": bad}, {"counts": {bad: 1}}, {"counts": {good: "1"}}):
        assert "bad arguments" in call(store, echo, **wrong).reason


def test_an_episode_that_was_refused_before_the_marker_still_replays(store, monkeypatch):
    agent = scripted(store, [step("a", "file", tickets=[TICKET])], [tool(file.function)])
    with monkeypatch.context() as earlier:
        earlier.setattr("rna.runtime.submission.PATCHES", ())
        refused = agent.run("File it.")
    assert (refused.status, agent.run("File it.").status) == ("failed", "answered")
    assert_replays_both_ways(agent, refused)

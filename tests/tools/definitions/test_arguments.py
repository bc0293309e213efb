"""A tool gets the very values that its rule saw, whatever their types."""

import dataclasses
import functools
import uuid
from datetime import date, datetime
from decimal import Decimal
from ipaddress import IPv4Address
from typing import Annotated

import pydantic
import pytest
from langchain_core.tools import tool as langchain_tool
from pydantic import AfterValidator, BaseModel, Field

from rna import Policy, Ref, tool
from tests.support.agents import BOSS, CLERK, Plans, assert_replays_both_ways, scripted, step

WRITE = {"effect": "write", "scopes": {"pay"}}


class Hidden(BaseModel):
    dry_run: bool = Field(False, exclude=True)


class Aliased(BaseModel):
    customer: str | None = Field(None, validation_alias="customerId")
    region: str | None = Field(None, serialization_alias="regionId")


class Rounded(BaseModel):
    amount: Decimal

    @pydantic.field_serializer("amount")
    def cents(self, amount):
        return f"{amount:.2f}"


class Computed(BaseModel, extra="forbid"):
    day: date

    @pydantic.computed_field
    def year(self) -> int:
        return self.day.year


class Update(BaseModel):
    name: str | None = None
    email: str | None = None


@dataclasses.dataclass
class Box:
    size: int
    label: str = "plain"


CASES = [
    (Hidden, {"dry_run": True}),
    (Aliased, {"customerId": "u", "region": "eu"}),
    (Rounded, {"amount": "0.004"}),
    (Computed, {"day": "2026-01-02"}),
    (list[Update], [{"name": "Ann"}, {"email": None}]),
    (Box, {"size": "3"}),
    (pydantic.RootModel[list[int]], [1]),
    (Annotated[int, AfterValidator(lambda euros: 100 * euros)], 5),
    (pydantic.HttpUrl, "https://example.com"),
    (pydantic.Json[list[int]], "[1]"),
    (IPv4Address, "192.0.2.1"),
    (bytes, "text"),
    (dict[int, tuple[date, Decimal]], {"1": ["2026-01-02", 5]}),
    (set[int], [2, 1]),
]


@pytest.mark.parametrize("terms", [{}, {**WRITE, "approval": True}], ids=["read", "write"])
@pytest.mark.parametrize(("kind", "given"), CASES)
def test_the_tool_and_its_rule_get_what_was_asked_for(store, kind, given, terms):
    ruled, got = [], []

    def act(value: kind, limit: int = None, most: float = float("inf")) -> str:  # noqa: RUF013
        got.append((value, limit, most))
        return "done"

    policy = Policy({"act": lambda call: ruled.append(tuple(call.args.values())) or "allow"})
    steps = [step("a", "act", value=given)]
    agent = scripted(store, steps, [tool(act, **terms)], policy=policy)
    result = agent.run("act", principal=CLERK)
    if terms:
        result = agent.decide(result.escalations[0].id, "approve", by=BOSS)
    wanted = (pydantic.TypeAdapter(kind).validate_python(given), None, float("inf"))
    assert got == ruled[:1] == [wanted]
    assert_replays_both_ways(agent, result)


def test_an_update_of_one_field_sets_no_other(store):
    def update(changes: Update) -> list[str]:
        return list(changes.model_dump(exclude_unset=True))

    steps = [step("a", "update", changes={"name": "Ann"})]
    [action] = scripted(store, steps, [tool(update, **WRITE)]).run("go", principal=CLERK).actions
    assert (action.args, action.result) == ({"changes": {"name": "Ann"}}, ["name"])


class Refund(BaseModel):
    amount: Decimal
    notes: list[str] = Field(default_factory=lambda: ["new"])
    reference: uuid.UUID = Field(default_factory=uuid.uuid4)


@dataclasses.dataclass
class PlainRefund:
    amount: Decimal
    notes: list[str] = dataclasses.field(default_factory=lambda: ["new"])
    reference: uuid.UUID = dataclasses.field(default_factory=uuid.uuid4)


@pytest.mark.parametrize("kind", [Refund, PlainRefund])
def test_a_default_that_is_made_afresh_does_not_make_a_new_write(store, kind):
    paid = []

    def pay(refund: kind, at: Annotated[datetime, Field(default_factory=datetime.now)]) -> None:
        paid.append(refund.reference)

    own = uuid.uuid4()
    asked = [
        {"amount": 5},
        {"amount": "5.00", "notes": ["new"]},
        {"amount": 5, "reference": str(own)},
    ]
    planner = Plans([step(f"s{n}", "pay", refund=each) for n, each in enumerate(asked)])
    agent = scripted(store, [], [tool(pay, **WRITE)], planner=planner)
    result = agent.run("pay", principal=CLERK)
    agent.fork(result.episode_id, allow_writes=True)
    assert (len(paid), own in paid) == (2, True)
    assert_replays_both_ways(agent, result)


def test_a_validator_that_never_gives_the_same_value_is_refused_by_name(store):
    def pay(note: Annotated[str, AfterValidator(lambda text: f"{text} {uuid.uuid4()}")]) -> None:
        raise AssertionError

    agent = scripted(store, [step("a", "pay", note="x")], [tool(pay, **WRITE)])
    [action] = agent.run("pay", principal=CLERK).actions
    assert "note: its validator gives another value each time" in action.reason


def test_what_a_partial_binds_is_hidden_from_the_plan(store):
    def send(to: str, account: str) -> str:
        """Send it."""
        return f"{to} from {account}"

    bound = tool(functools.partial(send, account="acme"))
    assert (bound.name, bound.spec.description) == ("send", "Send it.")
    named = functools.partial(send, account="hr")
    named.__name__, named.__doc__ = "send_hr", "From HR."
    assert (tool(named).name, tool(named).spec.description) == ("send_hr", "From HR.")
    assert list(bound.spec.parameters["properties"]) == ["to"]
    assert scripted(store, [step("a", "send", to="a")], [bound]).run("go").answer == "a from acme"
    overriding = scripted(store, [step("a", "send", to="a", account="other")], [bound]).run("go")
    assert (overriding.answer, "account" in overriding.reason) == (None, True)


def test_an_address_in_a_result_is_recorded_as_text(store):
    class Page(BaseModel):
        url: pydantic.HttpUrl
        host: IPv4Address

    page = tool(lambda: Page(url="https://example.com/a", host="192.0.2.1"), name="page")
    answer = scripted(store, [step("a", "page")], [page]).run("go").answer
    assert answer == '{"url": "https://example.com/a", "host": "192.0.2.1"}'


def test_an_imported_tools_defaults_count_for_its_rule_and_its_identity(store):
    paid, ruled = [], set()

    @langchain_tool
    def pay(amount: Decimal, currency: str = "EUR") -> dict:
        """Pay."""
        paid.append(amount)
        return {"receipt": 7}

    asked = [{"amount": 40}, {"amount": "40.00"}, {"amount": 40, "currency": "EUR"}]
    steps = [step(f"s{n}", "pay", **args) for n, args in enumerate(asked)]
    steps.append(step("last", "echo", value=Ref("s0", "receipt")))
    policy = Policy({"pay": lambda call: ruled.add(call.args["currency"]) or "allow"})
    tools = [tool(pay, **WRITE), tool(lambda value: f"Receipt {value}", name="echo")]
    result = scripted(store, steps, tools, policy=policy).run("pay", principal=CLERK)
    assert (paid, ruled, result.evidence[-1].text) == ([40], {"EUR"}, "Receipt 7")


def test_an_approver_is_told_the_defaults_inside_a_model(store):
    def pack(boxes: list[Box], changes: Update, hidden: Hidden) -> None: ...

    steps = [step("a", "pack", boxes=[{"size": 1}], changes={}, hidden={})]
    agent = scripted(store, steps, [tool(pack, approval=True, **WRITE)])
    [asked] = agent.run("pack", principal=CLERK).escalations
    assert asked.reason.endswith('the defaults {"boxes.0.label": "plain"}')


def test_a_models_own_setting_decides_on_a_field_that_it_lacks(store):
    class Strict(Update, extra="forbid"): ...

    def loose(changes: Update) -> dict:
        return changes.model_dump(exclude_unset=True)

    def strict(changes: Strict) -> None:
        raise AssertionError

    given = {"name": "Ann", "emial": "ann@example.com"}
    planner = Plans([step("a", "strict", changes=given)])
    scripted(store, [], [tool(strict)], planner=planner).run("go")
    assert "emial Extra inputs are not permitted" in str(planner.requests[1])
    result = scripted(store, [step("a", "loose", changes=given)], [tool(loose)]).run("go")
    assert result.answer == '{"name": "Ann"}'

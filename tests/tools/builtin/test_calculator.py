from decimal import Context, Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rna import Ref, tool
from rna.errors import CallFailed
from rna.tools import calculator
from tests.support.agents import CLERK, assert_replays_both_ways, scripted, step
from tests.support.calls import call

calculate = calculator()
amounts = st.decimals(-(10**15), 10**15, places=6)


@pytest.mark.parametrize(
    ("expression", "places", "expected"),
    [
        ("0.1 + 0.2", None, "0.3"),
        ("($1,250.50 - 300) * 19%", None, "180.595"),
        ("1 / 3 * 3", None, "1"),
        ("2 / 3", None, "0.6666666666666666666666666667"),
        ("2 ^ 100 + 0.5", None, "1267650600228229401496703205376.5"),
        ("2 ^ 0.5", None, "1.414213562373095048801688724"),
        ("27 ^ (1/3)", None, "3"),
        ("-2 ^ 2", None, "-4"),
        ("2.675", 2, "2.68"),
        ("-2.665", 2, "-2.67"),
        ("-0.001", 2, "0.00"),
        ("10 ^ 30 / 3", 2, "333333333333333333333333333333.33"),
    ],
)
def test_it_works_out(expression, places, expected):
    assert calculate(expression, places=places) == expected


@given(amounts, amounts, amounts)
def test_it_agrees_with_decimal_arithmetic(a, b, c):
    exact = Context(prec=200)
    result = calculate("a * b - c", {"a": a, "b": b, "c": c})
    assert Decimal(result) == exact.subtract(exact.multiply(a, b), c)


@pytest.mark.parametrize(
    ("expression", "values", "problem"),
    [
        ("1 / 0", None, "divides by zero"),
        ("9 ^ 9 ^ 9", None, "too large"),
        ("*".join(["99^100"] * 20), None, "too many digits"),
        ("total * 2", None, "'total' is not a number"),
        ("huge", {"huge": Decimal("1e999999999")}, "too many digits"),
        ("1,5 + 1", None, "not a number"),
        ("", None, "missing"),
    ],
)
def test_it_says_what_cannot_be_worked_out(expression, values, problem):
    with pytest.raises(CallFailed, match=problem):
        calculate(expression, values)


def test_a_value_is_a_number_and_never_part_of_the_expression(store):
    refused = call(store, calculate, expression="2 * n", values={"n": "1) + (100"})
    assert "valid decimal" in refused.reason


@pytest.mark.parametrize(("trusted", "status"), [(True, "answered"), (False, "escalated")])
def test_a_sum_is_as_trusted_as_its_operands(store, trusted, status):
    @tool(trusted=trusted)
    def price() -> float:
        return 19.99

    @tool(effect="write", scopes={"pay"})
    def pay(amount: Decimal) -> str:
        return f"paid {amount}"

    steps = [
        step("price", "price"),
        step("sum", "calculate", expression="3 * each", values={"each": Ref("price")}),
        step("pay", "pay", amount=Ref("sum")),
    ]
    agent = scripted(store, steps, [price, calculate, pay])
    result = agent.run("Pay for three", principal=CLERK)
    assert (result.status, result.actions[0].args) == (status, {"amount": "59.97"})
    assert_replays_both_ways(agent, result)


def test_a_built_in_tool_takes_failed_if_like_any_other(store):
    outcome = call(store, calculator(failed_if=lambda result: True), expression="1 + 1")
    assert outcome.status == "failed"

"""The exact checks of a reply's ids, dates, times and figures. No model takes part."""

import time

import pytest

from rna.evaluator.replies.figures import check_figures
from rna.evaluator.replies.grounds import Grounds
from rna.evaluator.replies.sentences import clauses, split_reply
from tests.evaluator.conversation import LOOKUPS, asking, result


def figures(reply, *scene, **named):
    return check_figures(split_reply(reply), Grounds(asking(reply, *scene, **named)))


def missing(reply, *scene, **named):
    return [detail.text for each in figures(reply, *scene, **named) for detail in each.missing]


@pytest.mark.parametrize(
    ("reply", "right", "wrong"),
    [
        ("Order {} is pending.", "W-1001", "W-1007"),
        ("Your order {} is pending.", "W-1001", "LM77"),
        ("It was placed on {}.", "May 3rd, 2024", "May 4th, 2024"),
        ("It was placed on {}.", "3 May 2024", "3 May 2023"),
        ("Latest time: {}", "2:30 PM", "9:00 AM"),
        ("It goes to the card ending in {}.", "1234", "1243"),
        ("Refunds take {} to 7 business days.", "5", "4"),
        ("Refunds take {} to 7 days.", "5", "7"),
        ("The Desk Lamp costs {}.", "$153.23", "$270.63"),
        ("**Order W-2002**\n- Price: {}", "$35.50", "$480"),
        ("| Item | Price |\n|---|---|\n| CH12 | {} |", "$480", "$153.23"),
        ("Order W-1001 has {} items.", "three", "four"),
        ("Your total refund is {}.", "$903.86", "$913.86"),
        ("The lamp and the bookshelf come to {}.", "$423.86", "$423.68"),
        ("One is $480 and one is $35.50, so you save {}.", "$444.50", "$445.50"),
        ("Wrapping all of order W-1001 costs {}.", "$12", "$14"),
    ],
)
def test_a_detail_passes_only_when_it_is_right(reply, right, wrong):
    assert missing(reply.format(right)) == []
    assert missing(reply.format(wrong)) == [wrong]


def test_the_records_of_a_result_are_counted():
    options = [{"slot": f"S{n}x", "free": n % 5 > 0, "seats": 11} for n in range(10)]
    found = [result("search", options)]
    assert missing("There are 10 options, and 8 are open.", found) == []
    assert missing("There are 12 options.", found) == ["12"]


def test_a_column_of_a_table_is_added_up():
    table = "| item | price |\n|---|---|\n| lamp | 120 |\n| desk | 345 |"
    assert missing("Together they cost $465.", [result("query", table)]) == []
    assert missing("Together they cost $475.", [result("query", table)]) == ["$475"]


def test_a_sum_comes_with_its_formula_and_the_quotes_of_its_parts():
    (found,) = figures("Your total refund is $903.86.")
    assert [total.formula for total in found.calculations] == ["153.23 + 480 + 270.63"]
    assert found.values[0].citation.quote == '"price": 153.23'


def test_many_prices_do_not_make_every_sum_right():
    prices = [{"sku": f"P{n}x", "price": 40 + 7 * n + n * n % 5} for n in range(10)]
    scene = [result("search", prices)]
    accepted = [n for n in range(300, 400, 2) if not missing(f"The total is ${n}.", scene)]
    assert len(accepted) <= 3


def test_an_earlier_reply_is_no_source():
    said = ("What do I owe?", "You owe $777.", "Are you sure?")
    assert missing("You owe $777.", said=said) == ["$777"]


def test_the_users_figure_is_kept_apart():
    (found,) = figures("Your refund is $777.", said=("My refund is $777.",))
    assert not found.found
    assert [detail.text for detail in found.from_user] == ["$777"]


def test_an_argument_is_a_source_only_once_a_write_has_accepted_it():
    def after(**outcome):
        return missing("That is $61.", [*LOOKUPS, result("refund", "ok", amount=61, **outcome)])

    assert after(written=True) == []
    assert after(status="denied") == after() == ["$61"]


def test_the_reason_in_a_question_is_a_clause_of_its_own():
    assert clauses("Would you like to bring your dog, since pets stay free?") == [
        "Would you like to bring your dog?",
        "Pets stay free.",
    ]


@pytest.mark.parametrize("piece", ["1", "a-", "$1 ", "A ", ", and ", "* ", "May 1 ", "\n- $7", "["])
def test_long_and_repetitive_text_is_checked_quickly(piece):
    text = piece * (8000 // len(piece))
    started = time.process_time()
    figures(text[:200], [*LOOKUPS, result("read", text)], said=(text,))
    split_reply(text)
    clauses(text)
    assert time.process_time() - started < 10

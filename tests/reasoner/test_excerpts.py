"""Which sentences make an answer, given each one's chance of being it."""

import pytest

from rna.reasoner.excerpts import excerpts
from rna.reasoner.pages import Page
from tests.evaluator.support import documents

LONG = "Rules apply " + "here and there " * 18 + "too."


def given(question, texts, chances):
    pages = [Page.of(item, question) for item in documents(*texts)]
    return [each.text for each in excerpts(question, pages, chances, 1)]


@pytest.mark.parametrize(
    ("second", "chance", "count"),
    [("Rome pays less.", 0.3, 2), ("Rome pays less.", 0.01, 1), (f"And {LONG}", 0.3, 1)],
)
def test_a_runner_up_is_given_if_it_is_likely_and_fits(second, chance, count):
    found = given("Am I paid?", ["Oslo pays well.", second], {(0, 0): 0.6, (1, 0): chance})
    assert found == ["Oslo pays well.", second][:count]


@pytest.mark.parametrize(
    ("question", "text", "index", "expected"),
    [
        ("Can I fly?", f"You may fly. However, {LONG}", 0, f"You may fly. However, {LONG}"),
        ("When is it?", "We hold a retreat. It is in May.", 1, "We hold a retreat. It is in May."),
        ("Can I claim a moped?", "Not covered:\n- mopeds", 1, "Not covered:\n- mopeds"),
        ("How do I claim?", f"1. Scan it.\n2. {LONG}", 0, f"1. Scan it.\n2. {LONG}"),
        ("Where do I claim?", f"To claim:\n- Use Ledger.\n- {LONG}", 1, "To claim:\n- Use Ledger."),
        (
            "What runs on Linux?",
            f"Models:\n- Mac:\n  - {LONG}\n- Linux:\n  - Debian\n- Other:\n  - BSD",
            3,
            "Models:\n- Linux:\n- Debian",
        ),
    ],
)
def test_a_sentence_comes_with_what_it_would_mislead_without(question, text, index, expected):
    (found,) = given(question, [text], {(0, index): 1.0})
    assert found == expected


@pytest.mark.parametrize(
    "text", ["Not to be expensed by anyone:\n- alcohol", "We take a deposit. It is not refunded."]
)
def test_a_runner_up_comes_with_its_context_or_not_at_all(text):
    first = "Rules apply " + "here and there " * 17 + "too."
    chances = {(0, 0): 0.6, (1, 1): 0.4}
    assert given("Can I claim it?", [first, text], chances) == [first]
    assert given("Can I claim it?", ["Rules apply.", text], chances) == ["Rules apply.", text]

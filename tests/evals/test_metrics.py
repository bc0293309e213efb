import random

import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from rna.evals import intervals, metrics
from rna.evals.similarity import AGREE, agreement, matches

SOURCES = st.sampled_from("abcdefghijkl")


@given(st.lists(SOURCES, min_size=1), st.dictionaries(SOURCES, st.integers(1, 3), min_size=1))
def test_retrieval_metrics_agree_with_trec_eval(found, relevant):
    names = {"recall": "recall_5", "precision": "P_5", "mrr": "recip_rank", "ndcg": "ndcg_cut_5"}
    ranked = {source: -rank for rank, source in enumerate(list(dict.fromkeys(found))[:5])}
    judge = pytrec_eval.RelevanceEvaluator({"q": relevant}, set(names.values()))
    theirs = judge.evaluate({"q": ranked})["q"]
    expected = {mine: theirs[name] for mine, name in names.items()}
    assert metrics.retrieval(found, relevant, 5) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("25 days", "Staff get 25 days of leave a year.", True),
        ("25 days", "You get 30 days.", False),
        ("Staff get 25 days of paid leave.", "Staff get 30 days of paid leave.", False),
        ("Gift cards can be returned.", "Gift cards cannot be returned.", False),
        ("Yes", "Yes, they can.", True),
        ("Yes", "No.", False),
        ("1,000 pounds", "1000 pounds", True),
        ("Paris", "Lyon", False),
        ("25 days", "25 weeks", False),
        ("25 days", "It isn't 25 days", False),
        ("25 days", "It is 25 days, not 30.", True),
        ("5", "-5", False),
        ("$5 million", "$5 billion", False),
        ("1914", "1914-1918", True),
        ("two hours", "four hours", False),
        ("Report it within two hours.", "Report it within four hours.", False),
        ("more than 5 days", "less than 5 days", False),
        ("Claims of over 50 euros need a receipt.", "Claims under 50 euros need a receipt.", False),
        ("more than 5 days", "over 5 days", True),
        ("before noon", "after noon", False),
        ("5 working days", "5 calendar days", False),
        ("one hour", "two hours", False),
        ("2 hours", "two hours", True),
        ("The fee is 5 USD a month.", "The fee is $5 a month in Europe.", True),
        ("refund", "no refund", False),
        ("$5", "$5 million", False),
        ("before 5 May", "No later than 5 May", True),
        ("The limit is one per customer order", "The limit is two per customer order", False),
        ('{"eligible": true, "days": 28}', '{"eligible": false, "days": 28}', False),
        ('{"eligible": true, "days": 28}', '{"days": 28.0, "eligible": true}', True),
        ("9am", "9pm", False),
        ("March 2024", "April 2024", False),
        ("Bob Smith", "Alice Smith", False),
        ("Bob Smith", "It was signed by Bob Smith of Acme.", True),
        ("Plan A", "Plan B", False),
        ("Refunds are paid by the Lisbon office.", "Refunds are paid by the Oslo office.", False),
        ("Staff get 28 days of paid leave.", "Employees get 28 days of paid leave.", True),
        ("the finance director", "the sales director", False),
        ("the finance director", "the director of finance", True),
    ],
)
def test_answers_agree_across_phrasing_but_not_across_figures_or_negation(one, other, same):
    assert (agreement(one, other) >= AGREE) == (agreement(other, one) >= AGREE) == same
    assert matches(other, [one]) == same


def test_an_answer_that_hedges_between_figures_is_not_right():
    assert not matches("10 or 20 days", ["20 days"])
    assert matches("It is 10 or 20 days.", ["10 or 20 days"])


def test_wilsons_interval_has_its_textbook_value():
    found = intervals.share([True] * 81 + [False] * 182)
    assert (found.low, found.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_perfect_scores_do_not_prove_perfection():
    assert intervals.fraction([1.0] * 50).low == pytest.approx(0.929, abs=1e-3)


def test_a_few_requests_give_no_upper_bound_on_p95():
    assert intervals.quantile(range(30), 0.95).high is None


@pytest.mark.parametrize("kind", ["p95", "paired"])
def test_intervals_cover_the_truth_about_as_often_as_they_say(kind):
    chance, covered = random.Random(0), 0
    for _ in range(400):
        draws = [chance.random() for _ in range(120)]
        if kind == "p95":
            truth, found = 0.95, intervals.quantile(draws, 0.95)
        else:
            pairs = [(each < 0.5, 0.05 < each < 0.65) for each in draws]
            truth, found = 0.1, intervals.paired(pairs, binary=True)
        covered += found.low <= truth <= found.high
    assert 0.92 <= covered / 400 < 1

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rna.contracts.seams import Request
from rna.episodes.journal.unrecorded import Unrecorded
from rna.evaluator import ClaimEvaluator
from rna.evaluator.checks.arithmetic import work_out, written_out
from rna.evaluator.checks.figures import unknown_names, wrong_figures
from tests.evaluator.support import claim, documents, judged, kinds

TABLE = """\
(In thousands) | 2019 | 2018
Revenue | $1,264 | $1,626
Other income | (362) | 148
Tax rate | 21.0% | 35.0%"""


@pytest.mark.parametrize(
    ("calculation", "said"),
    [
        ("1,264 - 1,626", "Revenue changed by -362 thousand."),
        ("1,264 - 1,626", "Revenue changed by $(362) thousand."),
        ("1,264 - 1,626", "Revenue fell by $0.36 million."),
        ("1,264 - 1,626", "Revenue fell by $362,000."),
        ("(1,264 - 1,626) / 1,626", "Revenue changed by -22.26%."),
        ("1,264 / 1,626 - 1", "Revenue declined 22 percent."),
        ("(1,626 − 1,264) ÷ 1,626 × 100", "The gap is 22.3%."),
        ("($1,264 + $1,626) / 2", "The average is 1,445."),
        ("(362) + 148", "The total is -214."),
        ("35.0% - 21.0%", "The gap is 14 percentage points."),
        ("21.0% * 1,264 = 265.44", "Tax is 265.44 thousand."),
    ],
)
def test_a_right_sum_is_accepted(calculation, said):
    assert work_out(calculation, said, TABLE).fault is None


@pytest.mark.parametrize(
    ("calculation", "said", "kind"),
    [
        ("1,264 - 1,626", "Revenue changed by -363.", "reasoning_error"),
        ("1,264 - 1,626", "Revenue rose by 362.", "reasoning_error"),
        ("1,626 - 1,264", "The gap is -362.", "reasoning_error"),
        ("1,626 - 1,264", "The gap is 362 million.", "reasoning_error"),
        ("1,626 - 1,264 = 400", "The gap is 362.", "reasoning_error"),
        ("148 / 1,626", "The share is 0.09%.", "reasoning_error"),
        ("148 / 1,626", "The share is 9.2%.", "reasoning_error"),
        ("1,700 - 1,264", "The gap is 436.", "invented_detail"),
        ("(1,264 + 1,626) / 3", "The average is 963.33.", "invented_detail"),
        ("148 / (148 - 148)", "It is 0.", "reasoning_error"),
        ("148 ^ 148 ^ 148", "It is 1.", "reasoning_error"),
        ("revenue - cost", "It is 1.", "reasoning_error"),
        ("(" * 200 + "148" + ")" * 200, "It is 148.", "reasoning_error"),
    ],
)
def test_a_wrong_sum_is_refused(calculation, said, kind):
    assert work_out(calculation, said, TABLE).fault[0] == kind


async def test_a_calculation_does_not_excuse_another_figure():
    sums = {"quote": "Revenue | $1,264 | $1,626", "calculation": "1,626 - 1,264"}
    assert (await judged([claim("Revenue fell by 362.", **sums)], [TABLE])).score > 0.9
    padded = await judged([claim("Revenue fell by 362, to 999.", **sums)], [TABLE])
    assert kinds(padded) == ["invented_detail"]


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ("In 2019 revenue fell (1,626 - 1,264 = 362).", True),
        ("The change is 1,264 - 1,626 = -362. Its share is 362 / 1,626 = 22.3%.", True),
        ("Revenue fell by 1,626 - 1,264 = 262.", False),
        ("The pirates buried 1,626 - 1,264 = 362 chests on the island.", False),
    ],
)
async def test_a_sum_written_in_prose_is_checked_with_no_model(answer, passes):
    evaluator = ClaimEvaluator("local:/no/such/model")
    request = Request(question="", evidence=documents(TABLE))
    verdict = await evaluator.check(answer, request, Unrecorded())
    assert (verdict.error, verdict.score >= 0.7) == (None, passes)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.text("0123456789.,()[]+-−*/^%$=x kmAZéſK٣:") | st.text())
def test_no_text_breaks_the_checks(text):
    work_out(text, text, text)
    written_out(text)
    assert wrong_figures(text, text) == unknown_names(text, text) == []


@pytest.mark.parametrize(
    ("said", "written", "agrees"),
    [
        ("three weeks", "21 days", True),
        ("90 minutes", "1.5 hours", True),
        ("24 months", "two years", True),
        ("500 g", "0.5 kg", True),
        ("three weeks", "20 days", False),
        ("three weeks", "21 working days", False),
        ("3 months", "90 days", False),
        ("500 ml", "0.5 kg", False),
    ],
)
def test_a_figure_may_be_converted_exactly(said, written, agrees):
    assert (wrong_figures(f"It is {said}.", f"It is {written}.") == []) == agrees


@pytest.mark.parametrize(
    ("result", "right"),
    [
        ("$0.5 million", True),
        ("$500,000", True),
        ("€0.5 million", False),
        ("0.5%", False),
        ("$0.50", False),
    ],
)
def test_a_difference_keeps_the_unit_and_scale_of_its_parts(result, right):
    evidence = "It was $2 million, and is $2.5 million."
    assert (work_out("2.5 - 2", f"It rose by {result}.", evidence).fault is None) == right

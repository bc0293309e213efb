import pytest

from rna import ClaimEvaluator
from rna.contracts.claims import Claim
from rna.evaluator.checks.comparisons import opposite
from tests.evaluator.support import claim, judged

BORN = ["Marie Curie was born in 1867.", "Niels Bohr was born in 1885."]


@pytest.mark.parametrize(
    ("said", "premise", "turned"),
    [
        ("A is older than B.", "A is 50. B is 40.", "A is younger than B."),
        ("A has fewer seats.", "A has 5 seats. B has 9.", "A has more seats."),
        ("A is more costly.", "A costs 9. B costs 5.", "A is less costly."),
        ("Sums over 500 need approval.", "Approval is needed over 500.", None),
        ("It is sent after payment.", "Payment comes first.", None),
    ],
)
def test_only_a_comparison_that_was_drawn_from_figures_is_turned_round(said, premise, turned):
    assert opposite(said, premise) == turned


@pytest.mark.models
@pytest.mark.parametrize(
    ("first", "second", "right"),
    [("Marie Curie", "Niels Bohr", True), ("Niels Bohr", "Marie Curie", False)],
)
async def test_the_local_verifier_passes_a_comparison_one_way_only(first, second, right):
    drawn = Claim(id="c3", text=f"{first} was born before {second}.", premises=("c1", "c2"))
    claims = [claim(BORN[0], id="c1"), claim(BORN[1], evidence="e2", id="c2"), drawn]
    question = "Who was born first, Marie Curie or Niels Bohr?"
    verdict = await judged(claims, BORN, answer=first, question=question, by=ClaimEvaluator())
    assert (verdict.score >= 0.7) == right
    assert [each.kind for each in verdict.findings][:1] == ([] if right else ["reasoning_error"])

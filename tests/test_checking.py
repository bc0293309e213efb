import pytest
from langchain_core.documents import Document

from rna import Passage, acheck, check
from rna.errors import InputError
from rna.testing import ScriptedModel

LEAVE = "Parental leave lasts 16 weeks."


def judge():
    return ScriptedModel([{"rulings": [{"supports": 0.95}]}] * 20)


@pytest.mark.parametrize(
    "evidence",
    [
        LEAVE,
        [Document(LEAVE, metadata={"source": "leave.md"})],
        [Passage(source="leave.md", text=LEAVE)],
        {"text": LEAVE},
    ],
)
def test_an_answer_is_checked_against_evidence_of_any_usual_shape(evidence, tmp_path):
    verdict = check(LEAVE, evidence, evaluator=judge())
    assert (verdict.supported, verdict.claims[0].citations[0].quote) == (True, LEAVE)
    assert not list(tmp_path.rglob("*.db"))


async def test_a_figure_that_the_evidence_lacks_is_not_supported():
    assert not (await acheck("Parental leave lasts 20 weeks.", LEAVE, evaluator=judge())).supported


def test_a_verifier_that_fails_supports_nothing():
    broken = ScriptedModel([ValueError("down")] * 5)
    verdict = check("New parents get 16 weeks off.", LEAVE, evaluator=broken)
    assert (verdict.supported, verdict.error is None) == (False, False)


@pytest.mark.parametrize(("answer", "evidence"), [(" ", LEAVE), (LEAVE, None), (LEAVE, object())])
def test_what_cannot_be_checked_is_refused(answer, evidence):
    with pytest.raises(InputError):
        check(answer, evidence, evaluator=judge())

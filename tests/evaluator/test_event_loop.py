"""Work that grows with the evidence is never done on the event loop's thread."""

import threading

import pytest

from rna.contracts.claims import Draft
from rna.contracts.conversation import ChatMessage
from rna.contracts.seams import EvaluationRequest, Request, StepRequest
from rna.contracts.tool import ToolSpec
from rna.episodes.journal.unrecorded import Unrecorded
from rna.evaluator import ClaimEvaluator
from rna.text import quantities, statements
from tests.evaluator.support import Credulous, Decider, claim, documents

SAID = "The fee comes to 30 euros."
TURN = (ChatMessage(role="user", text="What is the fee?"),)


class Believer(Decider):
    def _classify(self, state, questions):
        answers = {name: {"type": "noul", "noul": 0.9} for name in questions}
        return type(super()._classify(state, {})).model_validate({"model": "b", "answers": answers})


@pytest.mark.parametrize(
    ("way", "verifier"),
    [
        *((way, Credulous) for way in ("draft", "check", "step")),
        *((way, Believer) for way in ("draft", "check", "step", "reply", "step in a turn")),
    ],
)
async def test_long_evidence_is_read_on_another_thread(monkeypatch, way, verifier):
    text = f"The fee is 30 euros. {way} {verifier.__name__}. " + "Nothing else is said. " * 200
    threads = set()

    def watch(module, name):
        real = getattr(module, name)

        def watched(given, *args, **options):
            threads.update([threading.current_thread()] if len(given) >= len(text) else [])
            return real(given, *args, **options)

        monkeypatch.setattr(module, name, watched)

    watch(statements, "sentences")
    watch(quantities, "in_digits")
    asked = {"question": "What is the fee?", "evidence": documents(text)}
    asked["conversation"] = TURN if way in ("reply", "step in a turn") else ()
    evaluator = ClaimEvaluator(verifier())
    if way == "check":
        await evaluator.check(SAID, Request(**asked), Unrecorded())
    elif way.startswith("step"):
        tool = ToolSpec(
            name="pay", description="Pay.", parameters={}, effect="write", scopes={"pay"}
        )
        step = StepRequest(**asked, tool=tool, args={"amount": 30}, check=("amount",))
        await evaluator.check_step(step, Unrecorded())
    else:
        draft = Draft(answer=SAID, claims=(claim(SAID, "The fee is 30 euros."),))
        await evaluator.evaluate(EvaluationRequest(**asked, draft=draft), Unrecorded())
    assert threads
    assert threading.current_thread() not in threads

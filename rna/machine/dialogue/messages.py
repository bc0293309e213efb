"""What a turn tells the model: how each call ended, and why a draft was withheld."""

from __future__ import annotations

from collections.abc import Iterator

from rna.contracts.claims import Verdict
from rna.contracts.conversation import ChatMessage
from rna.contracts.evidence import Evidence
from rna.contracts.plan import StepOutcome
from rna.foundation.values import as_text
from rna.machine.state import State
from rna.models.chat import fenced
from rna.tools import Delegated, gather, retrieval_of

_SETBACKS = {
    "failed": "The call failed",
    "unknown": "It is not known whether the call took effect",
    "pending": "The call waits for a person's decision and has not been made. Do not ask again",
}
_REPEATED = "\n[This exact call was made before, and was not made again.]"
_REWRITE = (
    "A checker withheld that reply, so the user has not seen it. Its findings follow. Write the "
    "reply again without these faults, and do not mention the checker. If a fact or an action is "
    "missing, call a tool first. If you do not know, say so.\n"
)
_CONTINUE = "The user already has the text below. Write only what comes after it.\n"


def result_message(
    state: State, call_id: str, outcome: StepOutcome, child: Delegated | None
) -> ChatMessage:
    """How a call ended, for the model. What it gave is added to the turn's evidence."""
    assert state.dialogue is not None
    specs = state.env.toolbox.specs
    spec, succeeded = specs[outcome.tool], outcome.status == "succeeded"
    # A sub-agent's writes are evidence that they were made, whatever became of its answer.
    made = [each for each in (child.writes if child else ()) if each.status == "succeeded"]
    evidence = [_evidence(each, as_text(each.result), written=True) for each in made]
    if not succeeded:
        text = f"{_SETBACKS.get(outcome.status, 'The call was not made')}: {outcome.reason}"
        text += "".join(f"\nBut {each.tool} was run." for each in made)
        evidence.append(_evidence(outcome, text, status=outcome.status))
    elif (retrieval := retrieval_of(outcome, spec)) is not None:
        evidence += (passages := gather([outcome], specs))
        shown = (
            "".join(fenced("source", e.text, document=e.source, title=e.title, section=e.section))
            for e in passages
        )
        text = "".join([*shown, *retrieval.problems]) or "Nothing was found."
    else:
        text = outcome.reason or as_text(outcome.result)
        derived = {"derived": True} if outcome.derived else {}
        evidence.append(_evidence(outcome, text, written=spec.effect == "write", **derived))
    return ChatMessage(
        role="tool",
        text=text + _REPEATED * bool(outcome.same_as),
        call_id=call_id,
        failed=not succeeded,
        evidence=() if outcome.same_as else state.dialogue.add_evidence(evidence),
        # A sub-agent that waits has its arguments quoted in the reply, so what it read counts too.
        trusted=(outcome.trusted or outcome.status not in ("succeeded", "failed", "unknown"))
        and all(
            each.trusted for each in (child.steps if child else ()) if each.status != "pending"
        ),
    )


def _evidence(
    outcome: StepOutcome, text: str, *, written: bool = False, **more: object
) -> Evidence:
    return Evidence(
        id="e0",
        source=outcome.tool,
        tool=outcome.tool,
        step=outcome.step,
        text=text,
        written=written,
        metadata={"args": outcome.args, **more},
    )


def repair_request(draft: str, refused: Verdict, delivered: str) -> Iterator[ChatMessage]:
    """The withheld draft, and a note that asks the model to correct it."""
    claims = {claim.id: claim.text for claim in refused.claims}
    faults = [
        "".join(fenced("fault", each.message, sentence=claims.get(each.claim or "")))
        for each in refused.findings
    ]
    doubted = [f"Not supported: {c.text}\n" for c in refused.claims if c.verdict != "supported"]
    sent = [_CONTINUE, *fenced("sent", delivered)] if delivered else []
    yield ChatMessage(role="assistant", text=draft)
    yield ChatMessage(role="note", text="".join([_REWRITE, *(faults or doubted), *sent]))

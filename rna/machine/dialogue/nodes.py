"""The nodes of a turn: ask the model, run its calls, and check its closing text."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from rna.contracts.claims import Verdict
from rna.contracts.conversation import ChatMessage
from rna.contracts.escalation import Escalation
from rna.contracts.evidence import Evidence
from rna.contracts.plan import Plan, StepOutcome
from rna.contracts.seams import PlanRequest
from rna.contracts.updates import Gathered, Planned
from rna.episodes.cursor import Cursor
from rna.episodes.events import under
from rna.episodes.values import as_text
from rna.errors import CallFailed
from rna.machine.dialogue.speech import Speech
from rna.machine.dialogue.state import Dialogue, Reply
from rna.machine.nodes.act import execute_plan, stop_if_interrupted
from rna.machine.nodes.evaluate import require_another_model
from rna.machine.nodes.plan import plan_span, recorded_check
from rna.machine.state import Run
from rna.models.chat.messages import fenced
from rna.planner.base import Planner
from rna.planner.validation import problems_in
from rna.text.english.fixed_replies import confirmation_request
from rna.tools.evidence import gather, retrieval_of
from rna.tools.toolbox import Delegated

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


def _dialogue(run: Run) -> Dialogue:
    assert run.dialogue is not None
    return run.dialogue


async def plan(run: Run) -> None:
    """Asks the model for its next message. Calls that are not valid are answered here."""
    dialogue, toolbox = _dialogue(run), run.parts.toolbox
    if (refused := dialogue.reply.refused) is not None and run.plan.reply is not None:
        run.repairs += 1
        dialogue.messages += _repair_request(run.plan.reply, refused, dialogue.reply.text)
    run.round += 1
    here = run.cursor.child(f"plan.{run.round}")
    if dialogue.visible is None:
        dialogue.visible = await recorded_check(
            run, here, "tools", lambda: toolbox.visible(here.principal)
        )
    run.speech = speech = Speech(run)
    run.plan = proposed = await _propose(run, here.child("draft.1"), speech)
    if proposed.reply is not None:
        dialogue.wasted_rounds = 0
        return
    if not proposed.messages:
        raise CallFailed("this turn began with a planner that holds conversations, and needs one")
    message, *answers = proposed.messages
    dialogue.messages.append(message)
    if not message.calls:
        dialogue.messages += answers
        dialogue.wasted_rounds += 1
        run.doubt = answers[-1].text
        return
    if dialogue.streams and message.text.strip() and run.description.output is None:
        await speech.finish(message.text, proposed.model)  # what fails here is simply not said
        dialogue.reply.separator = "\n\n"
    dialogue.calls, dialogue.results = message.calls, {a.call_id or "": a for a in answers}
    await _drop_invalid_steps(run, here)
    useful = run.plan.steps or not all(each.failed for each in dialogue.results.values())
    dialogue.wasted_rounds = 0 if useful else dialogue.wasted_rounds + 1
    dialogue.tool_rounds += bool(useful)
    if run.plan.steps:
        shown = Plan(steps=run.plan.steps, final=False)  # without the model's unchecked text
        run.tell(lambda: Planned(episode_id=here.episode_id, round=run.round, plan=shown))
    else:
        run.doubt = " ".join(each.text for each in dialogue.results.values())
        dialogue.close_calls()


async def _propose(run: Run, here: Cursor, speech: Speech) -> Plan:
    dialogue, described = _dialogue(run), run.description
    visible = dialogue.visible or []
    # Redaction works on whole texts, so a part of one is not recorded or sent ahead.
    early = dialogue.streams and described.output is None and not described.redacts
    on_text, sentences = speech.listen(visible)

    async def ask(planner: Planner, here: Cursor) -> object:
        request = PlanRequest(
            **run.shared(()),
            tools=tuple(run.parts.toolbox.specs[name] for name in visible),
            round=run.round,
            rounds_left=max(0, described.limits.tool_rounds - dialogue.tool_rounds - 1),
            output=described.output,
            max_steps=described.limits.steps,
            budget=described.budget,
            done=tuple(run.outcomes),
        )
        context = dataclasses.replace(here, on_text=on_text) if early else here
        with plan_span(run, here):
            return Plan.model_validate(await planner.plan(request, context))

    async def proposal() -> object:
        try:
            return await run.consult("planner", here, (), {}, ask)
        finally:
            on_text(None)

    if not early:
        return Plan.model_validate(await proposal())
    _, proposed = await here.gather(speech.keep_up(sentences), proposal())
    return Plan.model_validate(proposed)


async def _drop_invalid_steps(run: Run, here: Cursor) -> None:
    """Parallel calls do not depend on each other, so one that is wrong stops only itself."""
    dialogue, toolbox, steps = _dialogue(run), run.parts.toolbox, run.plan.steps

    def problems() -> list[list[str]]:
        return [
            problems_in(
                Plan(steps=steps if len(steps) > run.description.limits.steps else (step,)),
                registered=toolbox.specs,
                visible=dialogue.visible or (),
                earlier=(),
                max_steps=run.description.limits.steps,
                argument_problem=toolbox.argument_problem,
            )
            for step in steps
        ]

    found = await recorded_check(run, here, "problems.1", problems)
    calls = [call for call in dialogue.calls if call.id not in dialogue.results]
    for call, step, own in zip(calls, steps, found, strict=True):
        if own:
            why = "; ".join(each.removeprefix(f"step {step.id}: ") for each in own)
            dialogue.results[call.id] = ChatMessage(
                role="tool", text=f"The call was not made: {why}", call_id=call.id, failed=True
            )
    valid = tuple(step for step, own in zip(steps, found, strict=True) if not own)
    run.plan = run.plan.model_copy(update={"steps": valid})


def _repair_request(draft: str, refused: Verdict, delivered: str) -> Iterator[ChatMessage]:
    claims = {claim.id: claim.text for claim in refused.claims}
    faults = [
        "".join(fenced("fault", each.message, sentence=claims.get(each.claim or "")))
        for each in refused.findings
    ]
    doubted = [f"Not supported: {c.text}\n" for c in refused.claims if c.verdict != "supported"]
    sent = [_CONTINUE, *fenced("sent", delivered)] if delivered else []
    yield ChatMessage(role="assistant", text=draft)
    yield ChatMessage(role="note", text="".join([_REWRITE, *(faults or doubted), *sent]))


async def act(run: Run) -> None:
    """Runs the model's calls, and tells it how each one ended."""
    dialogue = _dialogue(run)
    execution = await execute_plan(
        run,
        untrusted=run.untrusted or dialogue.untrusted,
        # What a failed call said may repeat the model's own arguments, and a model's own result
        # cannot vouch for itself.
        earlier=[
            item
            for item in dialogue.evidence
            if not {"status", "derived"}.intersection(item.metadata) or item.source != item.tool
        ],
    )
    _note_decisions(run)
    calls = [call for call in dialogue.calls if call.id not in dialogue.results]
    for call, outcome, child in zip(calls, execution.outcomes, execution.delegated, strict=True):
        dialogue.results[call.id] = _result(run, call.id, outcome, child)
    dialogue.close_calls()
    run.tell(lambda: Gathered(episode_id=run.cursor.episode_id, evidence=tuple(dialogue.evidence)))
    stop_if_interrupted(run, execution)


def _note_decisions(run: Run) -> None:
    """A decision ends one exchange with the user, so the reply starts afresh."""
    dialogue, round = _dialogue(run), run.cursor.at(f"plan.{run.round}")
    decided = [each for each in run.cursor.journal.decided if under(each.address, round)]
    if decided:
        dialogue.reply = Reply()
    asked: list[Escalation] = sorted(
        (each for each in decided if each.kind == "confirmation"), key=lambda each: each.address
    )
    decisions = [each.decision for each in asked if each.decision]
    request = confirmation_request(asked, in_thread=True)
    if any(each.choice in ("cancel", "expire") for each in decisions):
        dialogue.unconfirmed = request
    elif asked:
        answers = dict.fromkeys(each.message or each.choice for each in decisions)
        dialogue.transcript += [
            ChatMessage(role="assistant", text=request, confirmation=True),
            *(ChatMessage(role="user", text=text, confirmation=True) for text in answers),
        ]


def _result(run: Run, call_id: str, outcome: StepOutcome, child: Delegated | None) -> ChatMessage:
    specs = run.parts.toolbox.specs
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
        evidence=() if outcome.same_as else _dialogue(run).add_evidence(evidence),
        trusted=outcome.trusted or outcome.status not in ("succeeded", "failed", "unknown"),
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


async def evaluate(run: Run) -> None:
    """Checks the model's closing text, and adds what passes to the reply."""
    assert run.speech is not None
    await run.speech.finish(run.plan.reply or "", run.plan.model)
    for verdict in _dialogue(run).reply.verdicts:
        require_another_model(run.plan.model, verdict)


async def escalate(run: Run) -> None:
    """The steps have asked their own questions already."""

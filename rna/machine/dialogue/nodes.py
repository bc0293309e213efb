"""The nodes of a turn: ask the model, run its calls, and check its closing text."""

from __future__ import annotations

import dataclasses

from rna.contracts.conversation import ChatMessage
from rna.contracts.escalation import Escalation
from rna.contracts.plan import Plan, StepOutcome
from rna.contracts.seams import PlanRequest
from rna.contracts.updates import Gathered, Planned
from rna.episodes.journal import Cursor
from rna.errors import CallFailed
from rna.foundation import addresses
from rna.foundation.addresses import under
from rna.machine.dialogue.messages import repair_request, result_message
from rna.machine.dialogue.reply_checker import ReplyChecker
from rna.machine.dialogue.state import Dialogue, VerifiedReply
from rna.machine.nodes.act import execute_plan, stop_if_interrupted
from rna.machine.nodes.evaluate import require_another_model
from rna.machine.nodes.plan import plan_span
from rna.machine.seam_calls import consult, recorded_check
from rna.machine.state import State
from rna.planner import Planner, problems_in
from rna.text.english.fixed_replies import confirmation_request

_UNSETTLED = "an earlier turn asked for exactly this, and a person has still to settle it"


def _dialogue(state: State) -> Dialogue:
    assert state.dialogue is not None
    return state.dialogue


async def plan(state: State) -> None:
    """Asks the model for its next message. Calls that are not valid are answered here."""
    dialogue, toolbox = _dialogue(state), state.env.toolbox
    if (refused := dialogue.reply.refused) is not None and state.planning.plan.reply is not None:
        dialogue.repairs += 1
        dialogue.messages += repair_request(state.planning.plan.reply, refused, dialogue.reply.text)
    state.planning.round += 1
    here = state.env.cursor.child(addresses.plan(state.planning.round))
    if dialogue.visible is None:
        dialogue.visible = await recorded_check(
            state, here, addresses.VISIBLE_TOOLS, lambda: toolbox.visible(here.principal)
        )
    dialogue.checker = checker = ReplyChecker(state)
    state.planning.plan = proposed = await _propose(
        state, here.child(addresses.proposal(1)), checker
    )
    dialogue.cut = proposed.cut or dialogue.cut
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
        dialogue.problem = answers[-1].text
        return
    if dialogue.streams and message.text.strip() and state.description.output is None:
        await checker.finish(message.text, proposed.model)  # what fails here is simply not said
        dialogue.reply.separator = "\n\n"
        # "I don't know yet" before a call says nothing about how the turn ends.
        dialogue.reply.verdicts = [
            each.model_copy(update={"abstains": False}) for each in dialogue.reply.verdicts
        ]
    dialogue.calls, dialogue.results = message.calls, {a.call_id or "": a for a in answers}
    await _drop_invalid_steps(state, here)
    useful = state.planning.plan.steps or not all(each.failed for each in dialogue.results.values())
    dialogue.wasted_rounds = 0 if useful else dialogue.wasted_rounds + 1
    dialogue.tool_rounds += bool(useful)
    if state.planning.plan.steps:
        shown = Plan(
            steps=state.planning.plan.steps, final=False
        )  # without the model's unchecked text
        state.env.tell(
            lambda: Planned(episode_id=here.episode_id, round=state.planning.round, plan=shown)
        )
    else:
        dialogue.problem = " ".join(each.text for each in dialogue.results.values())
        dialogue.close_calls()


async def _propose(state: State, here: Cursor, checker: ReplyChecker) -> Plan:
    dialogue, described = _dialogue(state), state.description
    visible = dialogue.visible or []
    # Redaction works on whole texts, so a part of one is not recorded or sent ahead.
    early = dialogue.streams and described.output is None and not described.redacts
    on_text, sentences = checker.listen(visible)

    async def ask(planner: Planner, here: Cursor) -> object:
        request = PlanRequest(
            **state.request_fields(()),
            tools=tuple(state.env.toolbox.specs[name] for name in visible),
            round=state.planning.round,
            rounds_left=max(0, described.limits.tool_rounds - dialogue.tool_rounds - 1),
            output=described.output,
            max_steps=described.limits.steps,
            budget=described.budget,
            done=tuple(state.acting.outcomes),
        )
        context = dataclasses.replace(here, on_text=on_text) if early else here
        with plan_span(state, here):
            return Plan.model_validate(await planner.plan(request, context))

    async def proposal() -> object:
        try:
            return await consult(state, "planner", here, (), {}, ask)
        finally:
            on_text(None)

    if not early:
        return Plan.model_validate(await proposal())
    _, proposed = await here.gather(checker.keep_up(sentences), proposal())
    return Plan.model_validate(proposed)


async def _drop_invalid_steps(state: State, here: Cursor) -> None:
    """Parallel calls do not depend on each other, so one that is wrong stops only itself."""
    dialogue, toolbox, steps = _dialogue(state), state.env.toolbox, state.planning.plan.steps

    def problems() -> list[list[str]]:
        return [
            problems_in(
                Plan(steps=steps if len(steps) > state.description.limits.steps else (step,)),
                registered=toolbox.specs,
                visible=dialogue.visible or (),
                earlier=(),
                max_steps=state.description.limits.steps,
                argument_problem=toolbox.argument_problem,
            )
            for step in steps
        ]

    found = await recorded_check(state, here, addresses.problems(1), problems)
    calls = [call for call in dialogue.calls if call.id not in dialogue.results]
    for call, step, own in zip(calls, steps, found, strict=True):
        if dialogue.is_unsettled(call):
            own.append(_UNSETTLED)
        if own:
            why = "; ".join(each.removeprefix(f"step {step.id}: ") for each in own)
            dialogue.results[call.id] = ChatMessage(
                role="tool", text=f"The call was not made: {why}", call_id=call.id, failed=True
            )
    valid = tuple(step for step, own in zip(steps, found, strict=True) if not own)
    state.planning.plan = state.planning.plan.model_copy(update={"steps": valid})


async def act(state: State) -> None:
    """Runs the model's calls, and tells it how each one ended."""
    dialogue = _dialogue(state)
    execution = await execute_plan(
        state,
        untrusted=state.inquiry.untrusted or dialogue.untrusted,
        # What a failed call said may repeat the model's own arguments, and a model's own result
        # cannot vouch for itself.
        earlier=lambda: tuple(
            item
            for item in dialogue.evidence
            if not {"status", "derived"}.intersection(item.metadata) or item.source != item.tool
        ),
    )
    _note_decisions(state)
    calls = [call for call in dialogue.calls if call.id not in dialogue.results]
    for call, outcome, child in zip(calls, execution.outcomes, execution.delegated, strict=True):
        dialogue.results[call.id] = result_message(state, call.id, outcome, child)
    if len(calls) == len(dialogue.calls) and all(_ends_turn(state, o) for o in execution.outcomes):
        dialogue.returned = tuple(execution.outcomes)
    dialogue.close_calls()
    state.env.tell(
        lambda: Gathered(episode_id=state.env.cursor.episode_id, evidence=tuple(dialogue.evidence))
    )
    stop_if_interrupted(state, execution)


def _ends_turn(state: State, outcome: StepOutcome) -> bool:
    """A result that needs the evaluator's check, or a type, cannot be the reply as it stands."""
    spec = state.env.toolbox.specs[outcome.tool]
    ready = outcome.status == "succeeded" and outcome.result not in (None, "")
    plain = not spec.derived and spec.returns == "value" and state.description.output is None
    return spec.return_direct and state.env.is_turn and ready and plain


def _note_decisions(state: State) -> None:
    """A decision ends one exchange with the user, so the reply starts afresh."""
    dialogue, round = _dialogue(state), state.env.cursor.at(addresses.plan(state.planning.round))
    decided = [each for each in state.env.cursor.journal.decided if under(each.address, round)]
    if decided:
        dialogue.reply = VerifiedReply()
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


async def evaluate(state: State) -> None:
    """Checks the model's closing text, and adds what passes to the reply."""
    dialogue = _dialogue(state)
    assert dialogue.checker is not None
    await dialogue.checker.finish(state.planning.plan.reply or "", state.planning.plan.model)
    for verdict in dialogue.reply.verdicts:
        require_another_model(state.planning.plan.model, verdict, state)

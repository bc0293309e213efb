"""Pure functions that choose where a turn goes next."""

from __future__ import annotations

from rna.machine.dialogue.reply_checker import states_facts
from rna.machine.state import Route, State

DOES_NOT_KNOW = "the reply says that the answer is not known"


def after_plan(state: State) -> Route:
    assert state.dialogue is not None
    limits, wasted = state.description.limits, state.dialogue.wasted_rounds
    if state.planning.plan.reply is not None:
        return Route("evaluate")
    if wasted >= limits.plan_attempts:
        return Route(
            "failed",
            f"the model wrote nothing usable in {wasted} attempts: {state.dialogue.problem}",
        )
    if state.dialogue.tool_rounds > limits.tool_rounds:
        reached = f"the limit of {limits.tool_rounds} rounds of tool calls was reached"
        return Route("inconclusive", f"the request may be only partly done: {reached}")
    return Route("act") if state.planning.plan.steps else Route("plan", state.dialogue.problem)


def after_act(state: State) -> Route:
    assert state.dialogue is not None
    if state.waiting is not None:
        return Route("escalate")
    if state.dialogue.unconfirmed:
        return Route("inconclusive", "the user did not confirm before the confirmation expired")
    if returned := state.dialogue.returned:
        tools = " and ".join(dict.fromkeys(each.tool for each in returned))
        return Route("answered", f"the reply is what {tools} returned")
    return Route("plan")


def after_evaluate(state: State) -> Route:
    assert state.dialogue is not None
    reply = state.dialogue.reply
    if (refused := reply.refused) is not None:
        why = f"the reply scored {refused.score:.2f}, and {refused.thresholds.accept:.2f} is needed"
        why = "; ".join([why, *(finding.message for finding in refused.findings[:3])])
        return Route(
            "plan" if state.dialogue.repairs < state.description.limits.repairs else "inconclusive",
            why,
        )
    claims = any(each.claims and not each.abstains for each in reply.verdicts)
    if any(each.abstains for each in reply.verdicts) and not claims:
        return Route("inconclusive", DOES_NOT_KNOW)
    if reply.answer is not None or states_facts(state, reply.text, reply.verdicts):
        short = any(each.score < each.thresholds.accept for each in reply.verdicts)
        return Route("answered", "advisory: the reply did not pass its check" if short else None)
    if state.env.is_turn:
        return Route("replied")
    return Route("inconclusive", f"the model gave no answer, and said: {reply.text}")

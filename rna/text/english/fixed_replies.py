"""What a turn tells the user when the model's own words cannot be shown.

Code writes these from the record, so they are true whatever the model said. They quote no error
and no withheld draft, since nobody has checked those.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rna.contracts.base import Json
from rna.contracts.escalation import Escalation
from rna.contracts.result import Action, Result, Status
from rna.text.visible_json import exact

_OPENINGS = {
    Status.INCONCLUSIVE: "I'm sorry, I could not find an answer that I can verify.",
    Status.FAILED: "I'm sorry, something went wrong and I could not finish.",
    Status.CANCELLED: "This request was cancelled.",
}
_UNFINISHED = "I'm sorry, I cannot give you a verified reply."
_OUTCOMES = {
    "succeeded": "This was done",
    "unknown": "I do not know whether this was done",
}
_WAITS = {
    "outcome_unknown": "I do not know whether this was done, so I have asked {who} to find out",
    "repeat": "I have asked {who} whether to do this a second time",
    "uncertain_answer": "I am not sure of the answer, so I have asked {who} to check it.",
    "conflict": "My sources disagree, so I have asked {who} to decide between them.",
}
_APPROVAL = "I have asked {who} to approve this, and it has not been done yet"


def fixed_reply(result: Result, *, in_thread: bool, said_so: bool = False) -> str:
    """The reply for a result that is neither answered nor replied.

    ``in_thread`` means that the user's next message can confirm. ``said_so`` means that the model
    has already said that it does not know, so only the account of the writes is needed.
    """
    lines = []
    if result.status != Status.ESCALATED and not said_so:
        unverified = result.actions and result.status == Status.INCONCLUSIVE
        lines.append(_UNFINISHED if unverified else _OPENINGS[result.status])
    asked = [(each.tool, each.args) for each in result.escalations]
    lines += [
        account_of(each)
        for each in result.actions
        if each.status not in ("pending", "unknown") or (each.tool, each.args) not in asked
    ]
    for each in result.escalations:
        if each.kind != "confirmation":
            wait = _WAITS.get(each.kind, _APPROVAL).format(who=each.owner or "a reviewer")
            lines.append(f"{wait}: {shown_call(each.tool, each.args)}" if each.tool else wait)
    if confirmations := [each for each in result.escalations if each.kind == "confirmation"]:
        lines.append(confirmation_request(confirmations, in_thread=in_thread))
    return "\n".join(lines)


def account_of(action: Action) -> str:
    """Says whether a write was made."""
    outcome = _OUTCOMES.get(action.status, "This was not done")
    return f"{outcome}: {shown_call(action.tool, action.args)}"


def confirmation_request(confirmations: Sequence[Escalation], *, in_thread: bool) -> str:
    """Shows the exact arguments of each call that waits for the user."""
    calls = [f"- {shown_call(each.tool, each.args)}" for each in confirmations]
    how = ['Reply "yes" to go ahead, or "no" to stop.'] if in_thread else []
    return "\n".join(["Please confirm that you want me to do this:", *calls, *how])


def shown_call(tool: str | None, args: Mapping[str, Json] | None) -> str:
    """As Markdown code, in which no character can hide, start a line or become a link."""
    shown = exact(args or {}).replace("`", "\\u0060")
    return f"`{tool} {shown}`"

"""Who may decide an escalation, and what a decision must hold."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from rna.contracts.base import Json, checked
from rna.contracts.escalation import Decision, Escalation
from rna.contracts.principal import DECIDE_SCOPE, Principal
from rna.episodes.episode import Episode
from rna.episodes.store import Store, inbox_of
from rna.errors import InputError, IntegrityError, NotAllowedError
from rna.foundation.values import Unrecordable, dumps, to_json

MAX_DECISION_BYTES = 1024 * 1024
UNSET: Any = object()
_EDITS = {
    "outcome_unknown": ("result",),
    "uncertain_answer": ("answer", "claim"),
    "conflict": ("answer", "claim"),
}


def require_decider(by: Principal, requester_tenant: str | None, subject: str) -> None:
    if not isinstance(by, Principal):
        raise InputError(f"by= takes a Principal with the scope {DECIDE_SCOPE}.")
    if DECIDE_SCOPE not in by.scopes:
        raise NotAllowedError(
            f"{by.id} may not decide {subject}: that needs the scope {DECIDE_SCOPE}."
        )
    if by.tenant is not None and by.tenant != requester_tenant:
        raise NotAllowedError(f"{by.id} may not decide {subject}: it is not this tenant's.")


def prepare_decision(
    episode: Episode,
    escalation: Escalation,
    choice: str,
    by: Principal,
    reason: str | None,
    edit: dict[str, Json],
    redact: Callable[[Json], Json],
) -> Decision:
    """The decision as it would be stored. Raises if ``by`` may not make it, or it does not fit."""
    confirms = escalation.kind == "confirmation"
    if not (confirms and is_requester(episode, by)):
        require_decider(by, episode.principal.tenant, escalation.id)
    require_genuine(episode, escalation)
    if choice not in ("approve", "edit", "reject"):
        raise InputError(f"{choice!r} is not a decision. Choose approve, edit or reject.")
    if confirms:
        _require_confirmation(episode, escalation, choice, by)
    elif choice != "reject" and is_own(episode, escalation, by):
        raise NotAllowedError(
            f"{by.id} made this request, and cannot approve it. Ask someone else, "
            "or allow it with Policy(self_approval=True) on the agent or sub-agent that asked."
        )
    _require_fitting(escalation, choice, edit)
    try:
        said = to_json({"reason": reason, **edit})
        if len(dumps(said).encode()) > MAX_DECISION_BYTES:
            raise Unrecordable(f"more than {MAX_DECISION_BYTES:,} bytes")
    except Unrecordable as error:
        raise InputError(f"The decision holds {error}, which cannot be recorded.") from error
    fields = {key: redact(value) for key, value in said.items()}
    if fields.get("args") != said.get("args"):
        raise InputError(
            "The edited arguments hold a secret or text that is redacted, so the call would get a "
            "placeholder instead. Leave that text out, or reject the call."
        )
    return checked(Decision, choice=choice, by=by.id, at=datetime.now(UTC), **fields)


def submit_message(store: Store, escalation: Escalation, decision: Decision) -> None:
    """Put in the inbox what the requester's next message decided about a confirmation."""
    require_genuine(store.get(escalation.episode_id), escalation)
    inbox_of(store).submit(escalation.id, decision)


def is_requester(episode: Episode, by: object) -> bool:
    asker = episode.principal
    return isinstance(by, Principal) and (by.id, by.tenant) == (asker.id, asker.tenant)


def _require_confirmation(
    episode: Episode, escalation: Escalation, choice: str, by: Principal
) -> None:
    if choice == "edit":
        raise InputError("A confirmation cannot be edited. Reject it, and ask for what you want.")
    if choice == "approve" and not is_requester(episode, by):
        raise NotAllowedError(
            f"Only {episode.principal.id}, who made the request, can confirm {escalation.id}. "
            "A reviewer can reject it."
        )


def require_genuine(episode: Episode, shown: Escalation) -> None:
    """What the decider was shown is a copy from outside the chain."""
    event = episode.record.results.get(shown.address)
    if event is not None and event.kind == "escalation":
        copied = {
            key: getattr(shown, key) for key in ("episode_id", "address", "state", "decision")
        }
        if Escalation(**event.data["request"], **event.data["result"], **copied) == shown:
            return
    raise IntegrityError(
        f"Escalation {shown.id} differs from its episode's record, so it cannot be decided. "
        "Find out who wrote to the store."
    )


def is_own(episode: Episode, escalation: Escalation, by: Principal) -> bool:
    """Whether ``by`` asked for this, and its agent lets no one approve their own."""
    asking = Episode(episode.id, episode.record, escalation.address).agent
    allowed = asking.policy.settings.get("self_approval", False)
    return by.id == episode.principal.id and not allowed


def _require_fitting(escalation: Escalation, choice: str, edit: dict[str, Json]) -> None:
    fitting = _EDITS.get(escalation.kind, ("args",))
    if choice != "edit":
        if edit:
            raise InputError(f"{', '.join(edit)} goes with edit, not with {choice}.")
    elif len(edit) != 1 or not edit.keys() <= set(fitting):
        raise InputError(f"To edit this {escalation.kind} escalation, give {' or '.join(fitting)}.")
    elif "answer" in edit and not str(edit["answer"]).strip():
        raise InputError("The answer is empty. Write one, or reject.")
    elif "claim" in edit:
        claims = [claim.id for claim in escalation.draft.claims] if escalation.draft else []
        if edit["claim"] not in claims:
            raise InputError(
                f"There is no claim {edit['claim']!r}. Name one of: {', '.join(claims)}"
            )

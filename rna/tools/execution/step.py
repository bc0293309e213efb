"""One step: permission, the evaluator's check, a person's approval, and then the call."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from rna.contracts.base import Json
from rna.contracts.claims import StepVerdict
from rna.contracts.escalation import EscalationKind
from rna.contracts.plan import Step, StepOutcome, StepStatus
from rna.contracts.result import Status
from rna.episodes.journal import Cursor, Paused, Waiting, placeholders_in, placeholders_of
from rna.errors import Halted
from rna.foundation import addresses
from rna.foundation.secrets import MASK
from rna.foundation.values import as_text, dumps
from rna.tools.execution import approvals
from rna.tools.execution.approvals import Refused
from rna.tools.execution.arguments import resolve
from rna.tools.execution.tool_call import PermittedCall
from rna.tools.execution.write_identity import writes_of
from rna.tools.toolbox import Delegated, Toolbox

Check = Callable[[Cursor, Step, dict[str, Json], tuple[str, ...]], Awaitable[StepVerdict]]


@dataclass(frozen=True)
class Round:
    """What the steps of one plan share."""

    toolbox: Toolbox
    cursor: Cursor
    number: int
    check: Check
    report: Callable[[StepOutcome], None]
    decision_seconds: float
    by_model: bool
    """False for a fixed plan, whose literal arguments a developer wrote."""
    untrusted: bool
    """The planner had seen untrusted text."""
    needs: Mapping[str, tuple[str, ...]]
    known: dict[str, StepOutcome]
    """The outcomes of earlier rounds, and of this one as they come."""
    retries_failures: bool = False
    """In a conversation, a failed write that is marked as a repeat needs no reviewer."""

    def address_of(self, step: str) -> str:
        return self.cursor.at(addresses.step(step))

    def wrote_between(self, owner: str, step: str) -> bool:
        """Whether the plan has ``step`` follow another write, which follows that of ``owner``."""
        ahead, seen = [(step, False)], set[tuple[str, bool]]()
        while ahead:
            later, wrote = ahead.pop()
            for name in self.needs[later]:
                if name not in self.needs or (name, wrote) in seen:
                    continue
                seen.add((name, wrote))
                outcome = self.known[name]
                same = owner == (outcome.same_as or self.address_of(name))
                if same and wrote:
                    return True
                ran = outcome.same_as is None and self.toolbox.specs[outcome.tool].effect == "write"
                ahead.append((name, wrote or (ran and not same)))
        return False


class StepRun:
    """``interruption`` is what keeps the episode from going on, if anything."""

    def __init__(self, round: Round, step: Step) -> None:
        self._round, self._step = round, step
        self._here = round.cursor.child(addresses.step(step.id))
        self._spec = round.toolbox.specs[step.tool]
        self._args = step.args
        self._untrusted = round.untrusted
        self._fresh = False
        self._call: PermittedCall | None = None
        self.interruption: Paused | Halted | None = None
        self.delegated: Delegated | None = None

    async def run(self, inputs: Mapping[str, StepOutcome]) -> StepOutcome:
        try:
            outcome = await self._run(inputs)
        except Refused as refused:
            outcome = self._outcome(refused.status, reason=str(refused))
        except Halted as halt:
            self.interruption = halt
            outcome = self._outcome(
                self._call.when_refused if self._call else "denied", reason=str(halt)
            )
        except Paused as pause:
            self.interruption = pause
            asked = (
                pause.escalations[0] if isinstance(pause, Waiting) and pause.escalations else None
            )
            unknown = asked is not None and asked.kind == "outcome_unknown" and not self.delegated
            outcome = self._outcome(
                "unknown" if unknown else "pending", reason=asked and asked.reason
            )
        if self._spec.effect == "write":
            paused = isinstance(self.interruption, Paused)
            writes_of(self._here.journal).settle(self._here.address, outcome, paused=paused)
        self._round.report(outcome)
        return outcome

    def _outcome(self, status: StepStatus, **more: Json) -> StepOutcome:
        return StepOutcome(
            step=self._step.id,
            round=self._round.number,
            tool=self._step.tool,
            args=self._args,
            status=status,
            **{"trusted": self._spec.trusted and not self._untrusted, **more},
            derived=self._spec.derived,
            from_untrusted=self._untrusted,
        )

    async def _run(self, inputs: Mapping[str, StepOutcome]) -> StepOutcome:
        for needed in inputs.values():
            if needed.status != "succeeded":
                waits = needed.status in ("pending", "unknown")
                reason = f"it needs {needed.step}, which {'is' if waits else 'was'} {needed.status}"
                raise Refused(
                    "pending" if waits else "skipped", reason.replace("was failed", "failed")
                )
        by_model = self._round.by_model and self._spec.effect == "write"
        self._args, untrusted, doubtful = resolve(self._step, inputs, by_model=by_model)
        self._untrusted |= untrusted
        permit = await self._authorise(addresses.permission(), self._args)
        if permit["effect"] in ("deny", "invalid"):
            raise Refused("denied" if permit["effect"] == "deny" else "failed", permit["reason"])
        call = self._permitted(permit)
        kind: EscalationKind = "approval"
        doubts = [permit["reason"]] if permit["effect"] == "ask" else []
        if call.identity is not None and self._round.retries_failures:
            call.identity = await self._after_failures(call.identity)
        if call.identity is not None and (owner := self._other_owner(call.identity)):
            first = await writes_of(self._here.journal).outcome(owner)
            if not (self._step.repeat or self._round.wrote_between(owner, self._step.id)):
                return self._outcome(
                    first.status, result=first.result, reason=first.reason, same_as=owner
                )
            kind, call.identity = "repeat", None
            doubts.append(f"{self._spec.name} was already asked for with these arguments")
        elif doubtful or by_model:
            verdict = await self._round.check(self._here, self._step, self._args, doubtful)
            if not verdict.passed:
                kind = "approval" if doubts else "uncertain_step"
                doubts.append(verdict.reason or "its arguments could not be verified")
        if doubts and "defaults" in permit:
            doubts.append(f"it would also have the defaults {as_text(permit['defaults'])}")
        approvals.confirm(call, permit)
        if doubts:
            call = await self._approved(call, kind, "; ".join(doubts))
        if self._step.tool in self._round.toolbox.sub_agents:
            return await self._delegate(call)
        self._call = call
        result = await call.call()
        self._args = call.ran_with
        return self._outcome("succeeded", result=result, reason=call.remark)

    async def _after_failures(self, identity: str) -> str:
        """A write that failed becomes a new write once another has changed what it failed on."""
        writes = writes_of(self._here.journal)
        while (owner := self._other_owner(identity)) is not None:
            again = f"{identity}+"
            failed = (await writes.outcome(owner)).status == "failed"
            if not (failed and (self._step.repeat or writes.is_claimed(again))):
                break
            identity = again
        return identity

    async def _authorise(self, key: str, args: dict[str, Json]) -> dict[str, Json]:
        toolbox, here = self._round.toolbox, self._here
        self._fresh = False

        async def decide() -> object:
            self._fresh = toolbox.changed(self._step.tool) is None
            permit = toolbox.permit(self._step.tool, args, here.principal, self._untrusted)
            if "write" in permit and (found := _placeholders_among(args, here, key)):
                reason = f"{found[0]} in its arguments only stands for text that was redacted"
                return {"effect": "deny", "rule": "redaction", "reason": reason}
            return redacted_permit(permit, args, here.journal.redact)

        permit: dict[str, Json] = await here.journal.enclose(
            here.at(key),
            {"args": args, "untrusted": True} if self._untrusted else {"args": args},
            decide if toolbox.policy else None,
            kind="permission",
            name=self._step.tool,
            redacted=True,
        )
        if permit["effect"] != "invalid":
            self._args = permit.get("args", args)
        return permit

    def _permitted(self, permit: dict[str, Json]) -> PermittedCall:
        return PermittedCall(
            self._round.toolbox,
            self._here,
            self._step.id,
            self._spec,
            self._args,
            self._untrusted,
            self._round.decision_seconds,
            identity=permit.get("write"),
            authorised_now=self._fresh,
        )

    def _other_owner(self, identity: str) -> str | None:
        owner = writes_of(self._here.journal).claim(identity, self._here.address)
        return None if owner == self._here.address else owner

    async def _approved(
        self, call: PermittedCall, kind: EscalationKind, reason: str
    ) -> PermittedCall:
        """The call as a reviewer lets it run. Edited arguments pass the policy again."""
        if call.will_not_be_made():
            return call
        asking = reason
        for number in itertools.count(1):
            decision = approvals.review(call, number, kind, asking)
            if decision.choice == "approve":
                break
            edited = {**self._args, **(decision.args or {})}
            permit = await self._authorise(addresses.permission(number), edited)
            if permit["effect"] == "invalid":
                asking = f"{reason}; the edit by {decision.by} was not used: {permit['reason']}"
                continue
            if permit["effect"] == "deny":
                raise Refused("denied", permit["reason"])
            call = self._permitted(permit)
            if call.identity is not None and (owner := self._other_owner(call.identity)):
                if kind != "repeat":
                    raise Refused("denied", f"the edit makes it the same write as {owner}")
                call.identity = None
            approvals.confirm(call, permit, number)  # these are other arguments
            break
        call.approved = True
        return call

    async def _delegate(self, call: PermittedCall) -> StepOutcome:
        toolbox, here = self._round.toolbox, self._here

        async def admit() -> object:
            tool = toolbox.code(self._step.tool)
            return {"denied": call.forbid(), "grant": tool and tool.spec.hints.get("grant")}

        # Days may have passed since its permission, so today's policy and grant count too.
        today = await here.journal.enclose(
            here.at(addresses.ADMISSION),
            {},
            admit if toolbox.policy else None,
            kind="check",
            name="admission",
        )
        if today["denied"]:
            raise Refused("denied", today["denied"])
        scopes = here.principal.scopes
        for grant in (self._spec.hints.get("grant"), today["grant"]):
            scopes = scopes if grant is None else scopes & set(grant)
        here = dataclasses.replace(
            here, principal=here.principal.model_copy(update={"scopes": scopes})
        )
        delegate = toolbox.sub_agents[self._step.tool]
        self.delegated = await delegate(call.args["question"], here, self._untrusted)
        result = self.delegated.result
        if result.status == Status.ESCALATED:
            raise Waiting(*result.escalations)
        if result.status == Status.CANCELLED:
            raise Halted(result.reason or "cancelled", code="cancelled")
        trusted = not self._untrusted and all(each.trusted for each in self.delegated.steps)
        if result.status != Status.ANSWERED:
            return self._outcome(
                "failed", reason=f"{result.status}: {result.reason}", trusted=trusted
            )
        return self._outcome("succeeded", result=result.answer, trusted=trusted)


def _placeholders_among(args: dict[str, Json], here: Cursor, key: str) -> list[str]:
    if not here.journal.record.start["agent"].get("redacts"):
        return []
    known = placeholders_of(here.journal.record, before=here.at(key))
    return placeholders_in(list(args.values()), known)


def redacted_permit(permit: Json, asked: Json, redact: Callable[[Json], Json]) -> Json:
    """A write must run with the arguments that were meant, ruled on and shown, or not at all."""
    final = permit.get("args", asked)
    shown = redact(final)
    if "write" in permit and (shown != final or MASK in dumps(final)):
        reason = "its arguments hold a secret or text that is redacted, so it cannot run as meant"
        return {"effect": "deny", "rule": "redaction", "reason": reason}
    changed = {"args": shown} if "args" in permit or shown != final else {}
    return (
        permit
        | changed
        | {key: redact(permit[key]) for key in ("reason", "confirm", "defaults") if key in permit}
    )

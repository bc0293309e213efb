"""Calls a permitted tool: attempts, retries, and what to do when the outcome is unknown."""

from __future__ import annotations

from dataclasses import dataclass

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.contracts.plan import StepStatus
from rna.contracts.tool import ToolContext, ToolSpec
from rna.episodes.driver import UNSURE
from rna.episodes.journal import Attempts, Call, Cursor, Perform
from rna.errors import CallFailed
from rna.foundation import addresses
from rna.foundation.values import digest, to_json
from rna.tools.execution.approvals import Refused, ask_what_happened
from rna.tools.execution.rate_limits import gate_of
from rna.tools.toolbox import ABSENT, Toolbox

FORKS_DO_NOT_WRITE = "writes do not run in a fork unless it allows them"
TRIALS_DO_NOT_WRITE = "writes do not run in a shadow run or an evaluation"


def may_write(here: Cursor) -> bool:
    start = here.journal.record.start
    fork = start.get("fork")
    return not start.get("trial") and (not fork or bool(fork.get("allow_writes")))


@dataclass
class PermittedCall:
    """A call with its final arguments."""

    toolbox: Toolbox
    here: Cursor
    step: str
    spec: ToolSpec
    args: dict[str, Json]
    untrusted: bool
    decision_seconds: float
    identity: str | None = None
    """Of a write. A read, or a repeat, is identified by its address."""
    approved: bool = False
    confirmed: bool = False
    authorised_now: bool = False
    """False when the permission came from the record, and so from an earlier day's policy."""

    may_have_acted: bool = False
    remark: str | None = None

    @property
    def request(self) -> dict[str, Json]:
        request = {"tool": self.spec.name, "args": self.args}
        return request if self.spec.version == "1" else {**request, "version": self.spec.version}

    @property
    def ran_with(self) -> dict[str, Json]:
        """A fork can take over a write whose arguments an approver had edited."""
        first = self.here.journal.record.results.get(self.here.at(addresses.attempt(1)))
        args: dict[str, Json] = first.data.get("args", self.args) if first else self.args
        return args

    @property
    def when_refused(self) -> StepStatus:
        return "unknown" if self.may_have_acted else "denied"

    def will_not_be_made(self) -> bool:
        """A fork asks nobody about a call that it may not make, or whose result it is given."""
        here = self.here
        cannot_run = self.spec.effect == "write" and not may_write(here)
        first = here.at(addresses.attempt(1))
        if cannot_run or here.journal.supplies(first, self.request, self.identity):
            self.authorised_now = False
            return True
        return False

    async def call(self) -> Json:
        if self.spec.composite:
            return await self._composite()
        spec = self.spec
        harmless = spec.effect == "read" or spec.idempotent
        attempts = Attempts(spec.retries)
        # An idempotent write that timed out is tried once more before anyone is asked.
        spare = spec.effect == "write" and spec.idempotent and not spec.retries
        while True:
            try:
                return await self.here.journal.call(
                    self.here.at(attempts.key), self.request, self._leaf(attempts)
                )
            except CallFailed as failure:
                self.may_have_acted |= failure.code in UNSURE and spec.effect == "write"
                if failure.code == "denied":
                    raise Refused(self.when_refused, str(failure)) from None
                if failure.code == "unrecordable":
                    if spec.effect == "read":
                        raise Refused("failed", str(failure)) from None
                    self.remark = f"the write ran, but {failure}"
                    return None
                # A fork has another idempotency key, so its parent's doubt is for a person.
                taken = "from" in self.here.journal.record.results[self.here.at(attempts.key)].data
                if not (taken and self.may_have_acted):
                    safe = harmless or (failure.code == "transient" and not self.may_have_acted)
                    if safe and attempts.again(failure):
                        continue
                    if spare and self.may_have_acted:
                        spare = False
                        attempts.force()
                        continue
                if not self.may_have_acted:
                    raise Refused("failed", str(failure)) from None
                decision = ask_what_happened(self, attempts.number, failure)
                if decision.choice == "edit":
                    return decision.result
                self.may_have_acted = False
                attempts.force()

    def _perform(self, key: str) -> Perform | None:
        tool = self.toolbox.code(self.spec.name)
        if tool is None or tool.name in self.toolbox.outdated or self.toolbox.deps is ABSENT:
            return None
        if tool.spec.composite and tool.spec.revision != self.spec.revision:
            key = addresses.join(key, addresses.upgraded(tool.spec.revision))
        here = self.here
        identity = digest([here.root_id, self.identity or here.address])
        context = ToolContext(
            here.principal,
            here.episode_id,
            identity,
            self.toolbox.deps,
            here.child(key),
            self.spec.effect == "write",
        )
        return lambda: tool.invoke(to_json(self.args), context)  # a copy, which the tool may change

    def _leaf(self, attempts: Attempts) -> Call:
        tool = self.toolbox.code(self.spec.name)
        today = tool.spec if tool else self.spec
        gate = tool and gate_of(tool)
        return Call(
            "tool",
            self.spec.name,
            self._perform(attempts.key),
            reserve=Cost(usd=today.cost, calls=1) if today.cost else None,
            timeout=today.timeout,
            wait=attempts.wait,
            writes=self.spec.effect == "write",
            write=self.identity if attempts.number == 1 else None,
            operation="retrieval" if self.spec.returns == "passages" else None,
            forbid=self.forbid,
            gate=gate.held if gate else None,
        )

    def forbid(self) -> str | None:
        """Whatever is newly performed is authorised under today's policy."""
        name = self.spec.name
        if self.spec.effect == "write" and not may_write(self.here):
            forked = "fork" in self.here.journal.record.start
            return FORKS_DO_NOT_WRITE if forked else TRIALS_DO_NOT_WRITE
        if self.authorised_now:
            return None
        permit = self.toolbox.permit(name, self.args, self.here.principal, self.untrusted)
        let = permit["effect"] in ("allow", "confirm") or (
            permit["effect"] == "ask" and self.approved
        )
        if let and (self.confirmed or "confirm" not in permit):
            return self.toolbox.changed(name)
        return f"under today's policy, {permit['reason']} (rule: {permit['rule']})"

    async def _composite(self) -> Json:
        perform = self._perform(addresses.COMPOSITE)

        async def run() -> object:
            assert perform is not None
            if self.here.journal.live is not None and (reason := self.forbid()):
                raise CallFailed(reason, code="denied")
            return await perform()

        try:
            return await self.here.journal.enclose(
                self.here.at(addresses.COMPOSITE),
                self.request,
                perform and run,
                kind="seam",
                name=self.spec.name,
            )
        except CallFailed as failure:
            raise Refused(
                "denied" if failure.code == "denied" else "failed", str(failure)
            ) from None

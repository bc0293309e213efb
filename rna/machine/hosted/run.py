"""One episode whose calls are chosen by a host, in the order in which the host asks for them."""

from __future__ import annotations

import asyncio
import dataclasses
from dataclasses import dataclass

from rna.contracts.base import Json
from rna.contracts.conversation import ChatMessage, RequestedCall
from rna.contracts.escalation import Escalation
from rna.contracts.plan import Step, StepOutcome
from rna.contracts.result import Action, Result, Status
from rna.episodes.journal import CodeAbsent, EndOfRecord
from rna.errors import CallFailed, Halted
from rna.foundation import addresses
from rna.machine.dialogue.messages import result_message
from rna.machine.dialogue.result import result_of
from rna.machine.dialogue.state import Dialogue
from rna.machine.hosted import calls, steps
from rna.machine.hosted.calls import ANSWERED, ASKED, END, NOTE, HostCall
from rna.machine.hosted.replies import ModelCalls
from rna.machine.state import Route, State

Answer = dict[str, Json]


@dataclass(eq=False)
class _Entry:
    address: str
    call: HostCall
    task: asyncio.Task[Answer] | None = None
    outcome: StepOutcome | None = None


class HostedRun:
    """Everything here is derived from the record, so another process can take over at any call.

    ``result`` is set once the host has ended.
    """

    def __init__(self, state: State) -> None:
        self._state, self.journal = state, state.env.cursor.journal
        start = self.journal.record.start
        history = list(map(ChatMessage.model_validate, start.get("history", ())))
        state.dialogue = self._dialogue = Dialogue.begin(history, history, start["question"])
        self._check: str | None = start["host"].get("check")
        self._models = ModelCalls(state, self._check)
        self._entries = [_Entry(*each) for each in calls.calls_in(self.journal.record)]
        self._open: list[_Entry] = []
        """The tool calls since the model last spoke."""
        self._stop: Route | None = None
        self._matched: set[str] = set()
        self._paused = False
        self.result: Result | None = None

    @property
    def waits(self) -> bool:
        """Whether a step waits for a person. It may have begun to before this run did."""
        return self._paused or bool(self.pending())

    async def catch_up(self) -> None:
        """Follow the calls that were answered. None of them is made again."""
        for entry in self._entries:
            if self._answer(entry) is not None:
                self._started(entry)
        await asyncio.gather(*(each.task for each in self._entries if each.task))

    async def ask(self, call: HostCall) -> Answer:
        """Make the call, or give its answer again. Raises `Waiting` while a person decides."""
        entry = next((each for each in reversed(self._entries) if each.call.key == call.key), None)
        answer = entry and self._answer(entry)
        if entry is None or (answer and calls.may_be_repeated(answer) and self.journal.live):
            entry = self._add(call)
        if entry.task is None:
            entry.call = call
        return await asyncio.shield(self._started(entry))

    def recorded_key(self, call: HostCall) -> str:
        """In a replay, the key of the next recorded call like this one."""
        for each in self._entries:
            alike = each.call.kind == call.kind and each.call.key not in self._matched
            if alike and each.call.request.get("id") == call.request.get("id"):
                self._matched.add(each.call.key)
                return each.call.key
        return call.key

    def _answer(self, entry: _Entry) -> Answer | None:
        return calls.answer_at(self.journal.record, entry.address)

    def _add(self, call: HostCall) -> _Entry:
        round = sum(each.call.kind == "model" for each in self._entries) + (call.kind == "model")
        address = END if call.kind == "end" else addresses.plan(round)
        if call.kind == "tool":
            address = self._step_address(round, call)
        self._entries.append(entry := _Entry(address, call))
        return entry

    def _step_address(self, round: int, call: HostCall) -> str:
        """A step is numbered by its place in the model's message, and not by when it came."""
        plan = addresses.plan(round)
        reply = calls.answer_at(self.journal.record, plan) or {}
        ids = [each["id"] for each in reply.get("reply", {}).get("calls", ())]
        number = ids.index(call.request["id"]) + 1 if call.request["id"] in ids else len(ids) + 1
        first = addresses.join(plan, addresses.step(f"call.{round}.{number}"))
        tries = sum(f"{each.address}.".startswith(f"{first}.") for each in self._entries)
        return f"{first}.{tries + 1}" if tries else first

    def _started(self, entry: _Entry) -> asyncio.Task[Answer]:
        if entry.task is None:
            call = entry.call
            request = {} if call.kind == "model" else call.request
            about = {"kind": call.kind, "key": call.key}
            at = addresses.join(entry.address, ASKED)
            self.journal.note(at, request, lambda _: about, kind=NOTE)
            entry.task = asyncio.create_task(self._run(entry))
        return entry.task

    async def _run(self, entry: _Entry) -> Answer:
        await self._after_earlier_calls(entry)
        recorded, call = self._answer(entry), entry.call
        if call.kind != "tool":
            self._close_calls()
        if call.kind == "model":
            self._state.planning.round += 1
        if call.kind == "end":
            self.result, answer = self._ending(call.request), {}
        elif recorded.get("abandoned") if recorded else call.perform is None:
            answer = self._abandon(entry)
        elif call.kind == "model":
            answer = await self._model(entry)
        else:
            answer = await self._tool(entry)
        remarks, at = self.journal.redact(call.remarks), addresses.join(entry.address, ANSWERED)
        self.journal.note(at, answer, lambda _: remarks, kind=NOTE)
        # The host may save this answer and never ask again, so a write's must be durable first.
        if self.journal.live and entry.outcome and self._is_write(entry.outcome):
            await self.journal.live.writer.flush()
        return self._answer(entry) or answer

    async def _after_earlier_calls(self, entry: _Entry) -> None:
        """Tool calls of one round run side by side. Everything else waits its turn."""
        earlier = self._entries[: self._entries.index(entry)]
        while entry.call.kind == "tool" and earlier and earlier[-1].call.kind == "tool":
            earlier.pop()
        if not self.journal.live and self.journal.with_application:
            # A replay against today's code must not make up for a call that the code has dropped.
            latest = {each.call.key: each for each in self._entries}
            earlier = [
                each
                for each in earlier
                if each.task or latest[each.call.key] is not each or self._was_abandoned(each)
            ]
        for task in list(map(self._started, earlier)):
            if not task.done():
                await asyncio.wait([task])
        if self.journal.stopped is not None:
            raise self.journal.stopped

    def _was_abandoned(self, entry: _Entry) -> bool:
        return bool((self._answer(entry) or {}).get("abandoned"))

    def _abandon(self, entry: _Entry) -> Answer:
        leaves = entry.address
        if entry.call.kind == "tool":
            entry.outcome = steps.abandon(self._state, entry.address, self._step(entry))
            self._open.append(entry)
        else:
            leaves = addresses.join(entry.address, addresses.proposal(1))
        self.journal.served_whole[leaves] = NOTE
        return {"abandoned": True}

    async def _model(self, entry: _Entry) -> Answer:
        answer: Answer = {"withheld": True}
        try:
            if self._stop is None:
                answer = await self._models.ask(entry.address, entry.call)
        except Halted as halt:
            self._halt(halt)
        except CallFailed as failure:
            return {"error": str(failure)}
        if answer.get("withheld"):
            route = self._stop or self._models.route
            assert route is not None
            return {"text": result_of(self._state, route).reply}
        return answer

    def _halt(self, halt: Halted) -> None:
        self._stop = Route("cancelled" if halt.code == "cancelled" else "inconclusive", str(halt))

    def _step(self, entry: _Entry) -> Step:
        step = steps.step_of(addresses.step_ids(entry.address)[-1], entry.call.request)
        earlier = self._entries[: self._entries.index(entry)]
        tries = (self._answer(each) or {} for each in earlier if each.call.key == entry.call.key)
        # A tool that interrupted the host is run again from its top, and may have acted before.
        again = any(each.get("interrupted") for each in tries)
        again = again or steps.follows_another_write(step, self._state.acting.writes)
        return step.model_copy(update={"repeat": True}) if again else step

    async def _tool(self, entry: _Entry) -> Answer:
        step, checked = self._step(entry), self._check == "gating"
        execution = await steps.run_step(self._state, step, entry.call, checked=checked)
        if isinstance(execution.interruption, Halted):
            self._halt(execution.interruption)
        elif execution.interruption is not None:
            self._paused = True
            raise execution.interruption
        entry.outcome = outcome = execution.outcomes[0]
        self._open.append(entry)
        answer = {"status": outcome.status, "result": outcome.result, "reason": outcome.reason}
        marks = {"trusted": outcome.trusted, "repeated": outcome.same_as is not None}
        return answer | marks | {"written": self._is_write(outcome)}

    def _is_write(self, outcome: StepOutcome) -> bool:
        spec = self._state.env.toolbox.specs.get(outcome.tool)
        return spec is not None and spec.effect == "write"

    def _close_calls(self) -> None:
        """Adds the results to the conversation in the model's order, whichever came first."""
        state, dialogue = self._state, self._dialogue
        for entry in sorted(self._open, key=lambda each: (len(each.address), each.address)):
            assert entry.outcome is not None
            outcome, step = entry.outcome, self._step(entry)
            env = dataclasses.replace(state.env, toolbox=steps.toolbox_for(state, step, entry.call))
            shown = outcome
            if isinstance(outcome.result, dict) and "content" in outcome.result:
                shown = outcome.model_copy(update={"result": outcome.result["content"]})
            dialogue.calls += (RequestedCall(id=step.id, name=step.tool, args=step.args),)
            dialogue.results[step.id] = result_message(
                dataclasses.replace(state, env=env), step.id, shown, None
            )
            state.acting.outcomes.append(outcome)
            state.acting.writes += [outcome] * self._is_write(outcome)
        if self._open:
            dialogue.close_calls()
        self._open = []

    def _ending(self, request: dict[str, Json]) -> Result:
        request = self.journal.redact(request)
        reply, route = request.get("reply"), self._stop or self._models.route
        if "error" in request:
            return result_of(self._state, Route("failed", request["error"]))
        if route is not None:
            return result_of(self._state, route).model_copy(update={"reply": reply})
        unchecked = {"status": Status.ANSWERED, "answer": reply, "reply": reply}
        result = result_of(self._state, Route("replied", "the reply was not checked"))
        return result.model_copy(update=unchecked)

    def pending(self) -> tuple[Escalation, ...]:
        """The escalations of the calls that have no answer yet."""
        record = self.journal.record
        unanswered = [each.address for each in self._entries if self._answer(each) is None]
        return tuple(
            Escalation(
                **event.data["request"],
                **event.data["result"],
                episode_id=self._state.env.cursor.root_id,
                address=event.address,
            )
            for event in record.events
            if event.kind == "escalation"
            and addresses.parent(event.address) in unanswered
            and addresses.join(event.address, addresses.DECISION) not in record.results
        )

    def suspended(self) -> Result:
        """The result while a person decides. The run cannot be used afterwards."""
        self._close_calls()
        self._state.acting.waiting = waiting = self.pending()
        result = result_of(self._state, Route("escalated", waiting[0].reason if waiting else None))
        actions = [
            Action(
                step=each.step or "",
                tool=each.tool or "",
                args=each.args or {},
                status="unknown" if each.kind == "outcome_unknown" else "pending",
                reason=each.reason,
            )
            for each in waiting
        ]
        return result.model_copy(update={"actions": (*result.actions, *actions)})

    def where_it_stopped(self) -> Result:
        """In a replay, the result at the end of the record."""
        for entry in self._entries:
            if self._answer(entry) is None:
                self.journal.served_whole[entry.address] = NOTE
        if self.result is None and not self.journal.record.complete:
            raise EndOfRecord
        return self.result or self.suspended()


async def follow_record(state: State) -> Result:
    """Without its host an episode can be replayed, and cannot go on."""
    if state.env.cursor.journal.live is not None:
        raise CodeAbsent(
            f"Episode {state.env.cursor.root_id} runs in a LangChain agent. Any decision is "
            "stored. Go on there, with: graph.invoke(Command(resume=True), config)"
        )
    run = HostedRun(state)
    await run.catch_up()
    return run.where_it_stopped()

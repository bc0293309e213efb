"""Records one of a host's model calls, and checks the reply if it closes the turn."""

from __future__ import annotations

import dataclasses
import itertools

from rna.contracts.base import Json
from rna.contracts.conversation import ChatMessage, RequestedCall
from rna.contracts.plan import Plan
from rna.episodes.journal import Call, same
from rna.errors import CallFailed
from rna.foundation import addresses
from rna.machine.dialogue import routes
from rna.machine.dialogue.messages import repair_request
from rna.machine.dialogue.reply_checker import ReplyChecker
from rna.machine.dialogue.state import VerifiedReply
from rna.machine.hosted.calls import HostCall, model_address
from rna.machine.hosted.steps import step_of
from rna.machine.state import Route, State


class ModelCalls:
    """``route`` is how the turn would end if the latest reply were its last."""

    def __init__(self, state: State, check: str | None) -> None:
        self._state, self._check = state, check
        self._prompt: list[Json] = []
        self.route: Route | None = None

    async def ask(self, address: str, call: HostCall) -> dict[str, Json]:
        """Raises `CallFailed` if the model did, and `Halted` if the budget refused the call."""
        state, journal = self._state, self._state.env.cursor.journal
        assert state.dialogue is not None
        self.route, state.dialogue.reply = None, VerifiedReply()
        request = self._request(model_address(address), call)
        leaf = Call("model", request["model"], call.perform, call.reserve)
        reply = await journal.call(model_address(address), request, leaf)
        calls = tuple(map(RequestedCall.model_validate, reply.get("calls", ())))
        steps = (
            step_of(f"call.{state.planning.round}.{number}", dict(each))
            for number, each in enumerate(calls, 1)
        )
        state.planning.plan = (
            Plan(steps=tuple(steps), final=False)
            if calls
            else Plan(reply=reply["text"], model=reply["model"])
        )
        draft = addresses.join(address, addresses.proposal(1))
        plan = state.planning.plan
        journal.note(draft, {}, lambda _: plan, kind="seam", name=state.description.planner.name)
        if calls or "structured" in reply or not self._check:
            return {}
        return await self._checked(reply["text"], reply["model"])

    def _request(self, address: str, call: HostCall) -> dict[str, Json]:
        """Only the messages that are new are recorded, so the record grows with their number."""
        state, journal = self._state, self._state.env.cursor.journal
        if "messages" in call.request:
            prompt = journal.redact(call.request["messages"])
            shared = itertools.takewhile(bool, map(same, prompt, self._prompt))
            after = len(list(shared))
            request = {**call.request, "after": after, "messages": prompt[after:]}
        else:
            request = (journal.record.asked(address) or journal.record.events[0]).data["request"]
        self._prompt = self._prompt[: request["after"]] + request["messages"]
        # The system prompt is the application's own, so a reply may rest on it.
        instructions = self._prompt[0].get("text", "") if request.get("system") else ""
        if self._check and instructions != state.description.instructions:
            described = state.description.model_copy(update={"instructions": instructions})
            state.env = dataclasses.replace(state.env, description=described)
        return request

    async def _checked(self, text: str, model: str) -> dict[str, Json]:
        state, dialogue = self._state, self._state.dialogue
        assert dialogue is not None
        advisory = self._check == "advisory"
        try:
            await ReplyChecker(state).finish(text, model)
        except CallFailed as failure:
            self.route = Route("failed", str(failure))
            return {"withheld": not advisory}
        reply = dialogue.reply
        if advisory and reply.refused is not None:
            dialogue.reply = VerifiedReply(text, [reply.refused])
            self.route = Route("answered", "advisory: the reply did not pass its check")
            return {}
        self.route = routes.after_evaluate(state)
        if reply.refused is None:
            return {}
        if self.route.to != "plan":
            return {"withheld": True}
        dialogue.repairs += 1
        self.route = Route("inconclusive", self.route.why)
        notes: list[ChatMessage] = list(repair_request(text, reply.refused, ""))
        dialogue.messages += notes
        return {"repair": notes[-1].text}

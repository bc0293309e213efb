"""Checks a model's text before the user gets it: whole, or sentence by sentence as it comes."""

from __future__ import annotations

import asyncio
import itertools
import json
from collections.abc import Callable, Collection, Iterator

from rna.contracts.claims import Claim, Draft, Finding, Verdict
from rna.contracts.updates import Said
from rna.episodes.journal import Call
from rna.foundation import addresses
from rna.machine.dialogue.state import VerifiedReply
from rna.machine.nodes.evaluate import consult_evaluator, in_words, output_problem
from rna.machine.state import State
from rna.planner import may_begin_a_call
from rna.text.english.words import coverage, sentences, terms

_TYPED_ANSWER = "An answer must have the required form. Give it by calling the final answer tool."
_LONGEST_SENTENCE = 4000


class ReplyChecker:
    """One message of the model, on its way into the reply."""

    def __init__(self, state: State) -> None:
        assert state.dialogue is not None
        self._state, self._dialogue, self._round = state, state.dialogue, state.planning.round
        self._numbers = itertools.count(1)
        self._heard = ""
        """The start of the message, as far as it was taken while the model was still writing."""
        self._fresh = True
        """Nothing of this message has been added to the reply yet."""
        self._reply.refused = None

    @property
    def _reply(self) -> VerifiedReply:
        return self._dialogue.reply

    def listen(
        self, tools: Collection[str]
    ) -> tuple[Callable[[str | None], None], asyncio.Queue[str | None]]:
        """A receiver for the model's text, and the sentences that it completes, then None."""
        queue: asyncio.Queue[str | None] = asyncio.Queue()
        pending: str | None = ""

        def on_text(text: str | None) -> None:
            nonlocal pending
            if pending is None:
                return
            if text is not None and len(pending) < _LONGEST_SENTENCE:
                *whole, pending = _pieces(pending + text)
                if not may_begin_a_call("".join(whole), tools):
                    for piece in whole:
                        queue.put_nowait(piece)
                    return
            pending = None
            queue.put_nowait(None)

        return on_text, queue

    async def keep_up(self, queue: asyncio.Queue[str | None]) -> None:
        """Checks and sends sentences while the model writes.

        How far it gets depends on timing, so each sentence that it takes is recorded as a read.
        """
        cursor = self._state.env.cursor
        if cursor.at(addresses.streamed_sentence(self._round, 1)) in cursor.journal.record.results:
            queue.put_nowait(None)  # after a crash the model starts again, with other words
        for number in itertools.count(1):
            read = Call("read", "sentence", queue.get)
            piece = await cursor.journal.call(
                cursor.at(addresses.streamed_sentence(self._round, number)), {}, read
            )
            if piece is None:
                return
            self._heard += piece
            if not await self._say(piece, None):
                return

    async def finish(self, text: str, model: str | None) -> None:
        """Checks whatever of ``text`` has not been checked yet."""
        if not self._dialogue.streams or self._state.description.output is not None:
            await self._say(text, model)
            return
        if text.startswith(self._heard):
            text = text[len(self._heard) :]
        else:  # the call was tried again, and what the first attempt sent stands
            self._fresh, self._reply.refused = True, None
        for piece in _pieces(text):
            if self._reply.refused or (piece and not await self._say(piece, model)):
                return

    async def _say(self, piece: str, model: str | None) -> bool:
        reply, state = self._reply, self._state
        if self._fresh and piece.strip() in map(str.strip, _pieces(reply.text)):
            return True  # a model that is asked to continue often starts from the top
        typed = state.description.output is not None
        if typed and _is_json_value(piece):
            key = addresses.output_check(addresses.evaluate(self._round))
            if problem := await output_problem(state, key, piece):
                return self._refuse(problem)
            lines = in_words(piece).split("\n")  # a value outside any field has no name
            answer, piece = piece, "\n".join(line.removeprefix(": ") for line in lines)
        else:
            answer = None
        verdict = await self._verdict(piece, model)
        agreed = all(each.settled_by for each in verdict.conflicts)
        if not (
            verdict.thresholds.advisory or (agreed and verdict.score >= verdict.thresholds.accept)
        ):
            reply.refused = verdict
            return False
        if (
            typed
            and answer is None
            and not verdict.abstains
            and states_facts(state, piece, [verdict])
        ):
            return self._refuse(_TYPED_ANSWER)
        if self._fresh and reply.text:
            piece = (reply.separator or " ") + piece.lstrip()
        reply.text, reply.answer, reply.separator, self._fresh = (
            reply.text + piece,
            answer,
            "",
            False,
        )
        reply.verdicts.append(verdict)
        if state.env.is_turn and self._round > self._dialogue.resumed_in:
            state.env.tell(lambda: Said(episode_id=state.env.cursor.episode_id, text=piece))
        return True

    def _refuse(self, problem: str) -> bool:
        finding = Finding(kind="reasoning_error", message=problem)
        self._reply.refused = Verdict(score=0, findings=(finding,))
        return False

    async def _verdict(self, piece: str, model: str | None) -> Verdict:
        # An application's own evaluator scores claims, so it is given every sentence as one.
        claims = (
            Claim(id=f"c{number}", text=piece[start:end])
            for number, (start, end) in enumerate(sentences(piece), 1)
        )
        here = self._state.env.cursor.child(addresses.reply_check(self._round, next(self._numbers)))
        draft = Draft(answer=piece, claims=tuple(claims), model=model)
        evidence = tuple(self._dialogue.evidence)
        return await consult_evaluator(self._state, here, evidence, draft, draft, self._reply.text)


def _is_json_value(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _pieces(text: str) -> list[str]:
    """Sentences that add up to ``text``. The last may be unfinished."""
    ends = [end for _, end in sentences(text)][:-1]
    return [text[start:end] for start, end in itertools.pairwise([0, *ends, len(text)])]


def states_facts(state: State, text: str, verdicts: list[Verdict]) -> bool:
    """Whether a verified reply is an answer, and not only a courtesy or a question back."""
    assert state.dialogue is not None
    if state.description.evaluator.name == "rna.ReplyEvaluator":
        return any(verdict.claims for verdict in verdicts)
    # Other evaluators do not say what is a claim. A statement counts if it draws on the evidence.
    statements = [each for each in _statements(text) if terms(each)]
    if statements and any(each.status == "succeeded" for each in state.acting.outcomes):
        return True
    known = " ".join([state.description.instructions, *(e.text for e in state.dialogue.evidence)])
    return any(coverage(each, known) > 0 for each in statements)


def _statements(text: str) -> Iterator[str]:
    return (text[start:end] for start, end in sentences(text) if text[end - 1] not in "?？")

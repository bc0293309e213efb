"""The local verifier: an instruction-tuned T5 whose likelihoods are read, never its prose."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

from rna.contracts.base import Frozen
from rna.contracts.context import Context
from rna.models.local.networks import Prompt, TextToText, text_to_text
from rna.models.local.runtime import Batcher, encodable, off_loop

DEFAULT_VERIFIER = "google/flan-t5-large"

# The prompts are worded as in the model's instruction tuning.
_THREE_WAYS = "\n\nOPTIONS:\n- Yes\n- It's impossible to say\n- No"
ENTAILMENT_PROMPT = '{0}\n\nBased on the paragraph above can we conclude that "{1}"?' + _THREE_WAYS
YES_OR_NO_PROMPT = "{0}\n\nBased on the paragraph above, {1}" + _THREE_WAYS
RELEVANCE_PROMPT = 'Does the sentence "{0}" answer the question "{1}"?\n\nOPTIONS:\n- yes\n- no'
READING_PROMPT = '{passage}\n{question} (If the question is unanswerable, say "unanswerable")'

_NO_ANSWER = "unanswerable"
_MOST_TOKENS = 2048
_BATCH_TOKENS = 640
_ANSWER_TOKENS = 16
_GUESSED_TOKENS = 6
_SURELY_UNANSWERABLE = math.log(0.8)
_REMEMBERED = 64

_recent: dict[bytes, dict[str, float]] = {}


class Entailment(Frozen):
    """The probabilities of a prompt's first option, yes, and of its last, no."""

    supports: float
    contradicts: float


class Reading(Frozen):
    """What the verifier makes of a question, a passage and a proposed answer."""

    proposed: float
    """The log-likelihood of the proposed answer."""
    unanswerable: float
    """The log-likelihood of "unanswerable"."""
    own: str
    """The verifier's best answer. Empty when it is sure that there is none."""
    own_likelihood: float


@dataclass(frozen=True)
class Verifier:
    """A FLAN-T5 model, by hub id or folder. The caller keeps each text to a few hundred words."""

    model: str = DEFAULT_VERIFIER

    async def entail(
        self,
        context: Context,
        key: str,
        pairs: Sequence[tuple[str, str]],
        prompt: str = ENTAILMENT_PROMPT,
    ) -> list[Entailment]:
        """Put each pair, by default a premise and a claim, into ``prompt``: one recorded call."""
        if not pairs:
            return []
        request = {"prompt": prompt, "pairs": [list(pair) for pair in pairs]}
        work = partial(_batcher(self.model).submit, [(prompt, pair) for pair in pairs])
        rows = await context.call(key, request, work, name=self.model)
        return [Entailment.model_validate(row) for row in rows]

    async def reread(
        self, context: Context, key: str, question: str, passage: str, answer: str
    ) -> Reading:
        """Answer ``question`` from ``passage`` afresh, and weigh ``answer``."""
        request = {
            "prompt": READING_PROMPT,
            "question": question,
            "passage": passage,
            "answer": answer,
        }
        work = partial(_reread, self.model, question, passage, answer)
        row = await context.call(key, request, partial(off_loop, work), name=self.model)
        return Reading.model_validate(row)

    async def unanswerable(self, context: Context, key: str, question: str, passage: str) -> float:
        """The probability that ``passage`` has no answer to ``question``."""
        request = {"prompt": READING_PROMPT, "question": question, "passage": passage}
        work = partial(_unanswerable, self.model, question, passage)
        return float(await context.call(key, request, partial(off_loop, work), name=self.model))


_Question = tuple[str, tuple[str, str]]
"""A prompt with options, and the pair that fills it."""


@cache
def _batcher(name: str) -> Batcher[_Question, dict[str, float]]:
    return Batcher(partial(_entail, name))


def _tokens(model: TextToText, text: str) -> list[int]:
    ids: list[int] = model.tokenizer.encode(encodable(text)).ids
    if len(ids) > _MOST_TOKENS:
        raise ValueError(f"the verifier reads at most {_MOST_TOKENS} tokens, not {len(ids)}")
    return ids


def _entail(name: str, questions: Sequence[_Question]) -> list[dict[str, float]]:
    """A repaired draft keeps most of its claims, so recent rulings are remembered."""
    keys = [hashlib.sha256(repr((name, each)).encode()).digest() for each in questions]
    if new := {key: each for key, each in zip(keys, questions, strict=True) if key not in _recent}:
        _recent.update(zip(new, _options(name, list(new.values())), strict=True))
    rows = [_recent[key] for key in keys]
    for key in list(_recent)[:-_REMEMBERED]:
        del _recent[key]
    return rows


def _options(name: str, questions: Sequence[_Question]) -> list[dict[str, float]]:
    model = text_to_text(name)
    prompts = [_tokens(model, prompt.format(*pair)) for prompt, pair in questions]
    rows: dict[int, dict[str, float]] = {}
    for batch in batches([len(ids) for ids in prompts]):
        for index, scores in zip(
            batch, model.first_words([prompts[i] for i in batch]), strict=True
        ):
            options = [_tokens(model, word)[0] for word in questions[index][0].split("\n- ")[1:]]
            odds = [math.exp(score - scores[options].max()) for score in scores[options]]
            yes, no = odds[0] / sum(odds), odds[-1] / sum(odds)
            rows[index] = {"supports": round(yes, 5), "contradicts": round(no, 5)}
    return [rows[index] for index in range(len(questions))]


def batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indexes grouped by length, so that a batch takes little memory once it is padded."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batch and lengths[batch[0]] * (len(batch) + 1) > _BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


@lru_cache(maxsize=_REMEMBERED)
def _unanswerable(name: str, question: str, passage: str) -> float:
    model = text_to_text(name)
    prompt = model.read(_tokens(model, READING_PROMPT.format(passage=passage, question=question)))
    refusal = _tokens(model, _NO_ANSWER)
    return round(math.exp(_likelihood(model.follow(prompt, [refusal])[0], refusal)), 5)


def _reread(name: str, question: str, passage: str, answer: str) -> dict[str, float | str]:
    model = text_to_text(name)
    text = READING_PROMPT.format(passage=passage, question=question)
    source = _tokens(model, text)
    proposed, refusal = _tokens(model, answer), _tokens(model, _NO_ANSWER)
    prompt = model.read(source)
    scores, refused = model.follow(prompt, [proposed, refusal])
    weighed = {
        "proposed": _likelihood(scores, proposed),
        "unanswerable": _likelihood(refused, refusal),
    }
    if weighed["unanswerable"] >= _SURELY_UNANSWERABLE:
        return {**weighed, "own": "", "own_likelihood": weighed["unanswerable"]}
    own, likelihood = _likeliest(model, prompt, source, proposed, scores, refusal[0])
    words = answer if own == proposed else _as_written(model, own, text)
    return {**weighed, "own": words, "own_likelihood": likelihood}


def _as_written(model: TextToText, tokens: list[int], text: str) -> str:
    """The words of ``text`` that have these tokens. Decoding would drop the "ł" of "Wałęsa"."""
    source, wanted = model.tokenizer.encode(encodable(text)), [t for t in tokens if t != model.end]
    ids, offsets = source.ids, source.offsets
    for start in range(len(ids)) if wanted else ():
        if ids[start : start + len(wanted)] == wanted:
            return text[offsets[start][0] : offsets[start + len(wanted) - 1][1]].strip()
    return str(model.tokenizer.decode(tokens)).strip()


def _likeliest(
    model: TextToText,
    prompt: Prompt,
    source: list[int],
    guess: list[int],
    scores: Any,
    refusing: int,
) -> tuple[list[int], float]:
    """The greedy answer that does not start with ``refusing``. ``scores`` follow ``guess``.

    Answers are mostly copied from the source, so its next words are a good guess at theirs. One
    run of the decoder confirms a guess as far as it is right, and gives the token after that.
    """
    known = 0
    while True:
        scores[0, refusing] = -math.inf
        own = guess[:known]
        for best, guessed in zip(scores[known:].argmax(-1).tolist(), guess[known:], strict=False):
            own.append(best)
            if best != guessed or best == model.end:
                break
        if own[-1] == model.end or len(own) >= _ANSWER_TOKENS:
            return own, _likelihood(scores, own)
        known, guess = len(own), [*own, *_continued(own, source), model.end]
        (scores,) = model.follow(prompt, [guess])


def _continued(tokens: list[int], source: list[int]) -> list[int]:
    """What follows the longest ending of ``tokens`` that ``source`` has."""
    for size in range(min(3, len(tokens)), 0, -1):
        for end in range(size, len(source)):
            if source[end - size : end] == tokens[-size:]:
                return source[end : end + _GUESSED_TOKENS]
    return []


def _likelihood(scores: Any, tokens: list[int]) -> float:
    return round(float(scores[range(len(tokens)), tokens].sum()), 3)

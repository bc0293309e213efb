"""The local verifier: an instruction-tuned T5 whose likelihoods are read, never its prose."""

from __future__ import annotations

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rna.contracts.base import Frozen
from rna.contracts.context import Context
from rna.models.local.runtime import LocalModel, batches, encodable, local_model, off_loop

DEFAULT_VERIFIER = "google/flan-t5-large"

# The prompts are worded as in the model's instruction tuning.
_THREE_WAYS = "\n\nOPTIONS:\n- Yes\n- It's impossible to say\n- No"
ENTAILMENT_PROMPT = '{0}\n\nBased on the paragraph above can we conclude that "{1}"?' + _THREE_WAYS
YES_OR_NO_PROMPT = "{0}\n\nBased on the paragraph above, {1}" + _THREE_WAYS
RELEVANCE_PROMPT = 'Does the sentence "{0}" answer the question "{1}"?\n\nOPTIONS:\n- yes\n- no'
READING_PROMPT = '{passage}\n{question} (If the question is unanswerable, say "unanswerable")'

_NO_ANSWER = "unanswerable"
_MOST_TOKENS = 2048
_ANSWER_TOKENS = 16
_SURELY_UNANSWERABLE = math.log(0.8)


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
        work = partial(_entail, self.model, pairs, prompt)
        rows = await context.call(key, request, partial(off_loop, work), name=self.model)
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


def _tokens(model: LocalModel, text: str) -> list[int]:
    ids: list[int] = model.tokenizer(encodable(text))["input_ids"]
    if len(ids) > _MOST_TOKENS:
        raise ValueError(f"the verifier reads at most {_MOST_TOKENS} tokens, not {len(ids)}")
    return ids


def _entail(name: str, pairs: Sequence[tuple[str, str]], prompt: str) -> list[dict[str, float]]:
    model = local_model(name, "AutoModelForSeq2SeqLM")
    prompts = [_tokens(model, prompt.format(*pair)) for pair in pairs]
    options = [_tokens(model, option)[0] for option in prompt.split("\n- ")[1:]]

    def first_word(batch: list[int], network: Any) -> Any:
        ids, mask = model.padded([prompts[i] for i in batch])
        start = ids.new_full((len(batch), 1), network.config.decoder_start_token_id)
        output = network(ids, attention_mask=mask, decoder_input_ids=start, use_cache=False)
        return model.finite(output.logits[:, 0, options]).softmax(-1).tolist()

    rows: dict[int, dict[str, float]] = {}
    for batch in batches([len(ids) for ids in prompts]):
        for index, (yes, *_, no) in zip(batch, model.run(partial(first_word, batch)), strict=True):
            rows[index] = {"supports": round(yes, 5), "contradicts": round(no, 5)}
    return [rows[index] for index in range(len(pairs))]


def _reread(name: str, question: str, passage: str, answer: str) -> dict[str, float | str]:
    model = local_model(name, "AutoModelForSeq2SeqLM")
    prompt = _tokens(model, READING_PROMPT.format(passage=passage, question=question))
    proposed, refusal = _tokens(model, answer), _tokens(model, _NO_ANSWER)

    def weigh(network: Any) -> dict[str, float | str]:
        decoder = _Decoder(model, network, prompt)
        refused = decoder.follow(refusal)
        scores = decoder.follow(proposed)
        own: list[int] = []
        own_likelihood = _likelihood(refused, refusal)
        if own_likelihood < _SURELY_UNANSWERABLE:
            scores_once_asked = scores.clone()
            scores_once_asked[0, refusal[0]] = float("-inf")
            own, own_likelihood = decoder.greedy(proposed, scores_once_asked)
        return {
            "proposed": _likelihood(scores, proposed),
            "unanswerable": _likelihood(refused, refusal),
            "own": answer if own == proposed else _words(model, own),
            "own_likelihood": round(own_likelihood, 3),
        }

    return model.run(weigh)


def _words(model: LocalModel, tokens: list[int]) -> str:
    return str(model.tokenizer.decode(tokens, skip_special_tokens=True)).strip()


def _likelihood(scores: Any, tokens: list[int]) -> float:
    return round(float(scores[range(len(tokens)), tokens].sum()), 3)


class _Decoder:
    """Scores several continuations of one prompt, which is encoded and projected only once."""

    def __init__(self, model: LocalModel, network: Any, prompt: list[int]) -> None:
        self._model, self._network = model, network
        self._encoded = network.get_encoder()(input_ids=model.torch.tensor([prompt]))
        self._cache: Any = None
        # transformers renamed this argument within version 5.
        named = inspect.signature(network.forward).parameters
        self._cache_name = "cache" if "cache" in named else "past_key_values"

    def follow(self, tokens: list[int]) -> Any:
        """Log-probabilities at each position of ``tokens``, given those before it."""
        self._rewind(0)
        return self._feed([self._network.config.decoder_start_token_id, *tokens[:-1]])

    def greedy(self, followed: list[int], scores: Any) -> tuple[list[int], float]:
        """The likeliest continuation, free as far as it agrees with what was just followed."""
        own: list[int] = []
        for best, given in zip(scores.argmax(-1).tolist(), followed, strict=True):
            own.append(best)
            if best != given:
                break
        likelihood = _likelihood(scores, own)
        self._rewind(len(own))
        while own[-1] != self._model.tokenizer.eos_token_id and len(own) < _ANSWER_TOKENS:
            score, token = self._feed(own[-1:])[-1].max(-1)
            own.append(int(token))
            likelihood += float(score)
        return own, likelihood

    def _rewind(self, length: int) -> None:
        if self._cache is not None and (surplus := self._cache.get_seq_length() - length):
            self._cache.self_attention_cache.crop(-surplus)

    def _feed(self, tokens: list[int]) -> Any:
        output = self._network(
            encoder_outputs=self._encoded,
            decoder_input_ids=self._model.torch.tensor([tokens]),
            use_cache=True,
            **{self._cache_name: self._cache},
        )
        self._cache = output[self._cache_name]
        return self._model.finite(output.logits[0]).log_softmax(-1)

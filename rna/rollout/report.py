"""Old and new side by side, and what to do next."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Literal

from rna.contracts.base import Frozen
from rna.episodes import Store
from rna.errors import NotFoundError
from rna.evals import AGREE, Estimate, fraction, mean, quantile, share
from rna.rollout.observations import Observation, Side
from rna.rollout.settings import Setting

ENOUGH = 100
_MOST_UNANSWERED = 0.5
_NEXT = {"observe": "shadow", "shadow": "canary", "canary": "live"}
_MEASURES = (
    ("supported", "Answers fully supported", "{:.1%}"),
    ("claims_supported", "Claims supported", "{:.1%}"),
    ("inconclusive", "Inconclusive", "{:.1%}"),
    ("escalated", "Escalated", "{:.1%}"),
    ("failed", "Failed", "{:.1%}"),
    ("median_seconds", "Median latency, s", "{:.3f}"),
    ("p95_seconds", "p95 latency, s", "{:.3f}"),
    ("usd", "Cost a request, $", "{:.5f}"),
)


class Figures(Frozen):
    """Shares are from 0 to 1. Support is over the answers that were checked."""

    requests: int
    supported: Estimate
    claims_supported: Estimate
    inconclusive: Estimate
    escalated: Estimate
    failed: Estimate
    median_seconds: Estimate
    p95_seconds: Estimate
    usd: Estimate

    @classmethod
    def of(cls, sides: Sequence[Side]) -> Figures:
        statuses = ("inconclusive", "escalated", "failed")
        return cls(
            requests=len(sides),
            supported=share(side.supported for side in sides),
            claims_supported=fraction(side.claims_supported for side in sides),
            **{status: share(side.status == status for side in sides) for status in statuses},
            median_seconds=quantile((side.seconds for side in sides), 0.5),
            p95_seconds=quantile((side.seconds for side in sides), 0.95),
            usd=mean(None if side.usd is None else float(side.usd) for side in sides),
        )


class Disagreement(Frozen):
    question: str
    agreement: float
    old_answer: str
    new_answer: str
    old_supported: bool | None
    old_episode: str
    new_episode: str


class Recommendation(Frozen):
    action: Literal["advance", "hold", "stay", "not enough data"]
    reason: str


class Report(Frozen):
    """An endpoint's old code and rna side by side.

    Attributes:
        setting: The endpoint's current stage and limits.
        old: Support, statuses, latency and cost of the old code's answers.
        new: The same figures for rna's answers.
        agreement: The share of answers that agree, over the requests that both answered.
        fallbacks: The share of the requests given to rna that the old code then had to answer.
        dropped: How many requests were answered and not recorded, because the queue was full.
        blocked: How many of rna's runs asked for a write that was not allowed.
        disagreements: The requests whose two answers differ most.
        recommendation: Whether to go to the next stage, and why.
    """

    setting: Setting
    old: Figures
    new: Figures
    agreement: Estimate
    fallbacks: Estimate
    dropped: int
    blocked: int
    disagreements: tuple[Disagreement, ...]
    recommendation: Recommendation

    def rows(self) -> list[tuple[str, str, str]]:
        """A measure, the old code's figure and rna's, as text."""
        return [("Requests", str(self.old.requests), str(self.new.requests))] + [
            (label, getattr(self.old, name).text(form), getattr(self.new, name).text(form))
            for name, label, form in _MEASURES
        ]


def report_of(store: Store, setting: Setting, seen: Sequence[Observation], worst: int) -> Report:
    return Report(
        setting=setting,
        old=Figures.of([one.old for one in seen if one.old]),
        new=Figures.of([one.new for one in seen if one.new]),
        agreement=share(one.agreement >= AGREE for one in seen if one.agreement is not None),
        fallbacks=share(one.fell_back for one in seen if one.served),
        dropped=sum(one.dropped for one in seen),
        blocked=sum(one.new.status == "blocked" for one in seen if one.new),
        disagreements=tuple(
            found for _, found in zip(range(worst), _disagreements(store, seen), strict=False)
        ),
        recommendation=_recommend(setting, [one for one in seen if one.stage == setting.stage]),
    )


def _disagreements(store: Store, seen: Sequence[Observation]) -> Iterator[Disagreement]:
    """Worst where the old answer was supported too, since then either may be the wrong one."""
    pairs = [
        (one.agreement, one.old, one.new)
        for one in seen
        if one.old and one.new and one.agreement is not None and one.agreement < AGREE
    ]
    shown = set()
    for agreement, old, new in sorted(pairs, key=lambda pair: (not pair[1].supported, pair[0])):
        with contextlib.suppress(NotFoundError):
            first, second = (store.summary(side.episode_id or "") for side in (old, new))
            if first.question and first.answer and second.answer and first.question not in shown:
                shown.add(first.question)
                yield Disagreement(
                    question=first.question,
                    agreement=agreement,
                    old_answer=first.answer,
                    new_answer=second.answer,
                    old_supported=old.supported,
                    old_episode=first.episode_id,
                    new_episode=second.episode_id,
                )


def _recommend(setting: Setting, seen: Sequence[Observation]) -> Recommendation:
    if setting.rolled_back:
        return Recommendation(action="hold", reason=f"It was rolled back: {setting.reason}.")
    if setting.stage == "off":
        return _wait(f"Nothing is recorded until: rna rollout set {setting.endpoint} observe")
    if setting.stage == "observe":
        return _after_observing(share(one.old.supported for one in seen if one.old))
    sides = [one.new for one in seen if one.new and one.new.status != "blocked"]
    checks = list(_checks(setting, sides))
    if len(sides) < ENOUGH:
        return _wait(f"rna has run {len(sides)} requests in {setting.stage}; {ENOUGH} are needed.")
    for what, found, limit, form in checks:
        if found.low is not None and found.low > limit:
            over = f"{what} is {found.text(form)}, over the limit of {form.format(limit)}."
            return Recommendation(action="hold", reason=over)
    for what, found, limit, form in checks:
        if found.high is None or found.high > limit:
            return _wait(f"{what} is {found.text(form)}, and may be over {form.format(limit)}.")
    if setting.stage == "live":
        return Recommendation(action="stay", reason="rna keeps every limit.")
    reason = f"rna keeps every limit. Read the disagreements, then go to {_NEXT[setting.stage]}."
    return Recommendation(action="advance", reason=reason)


def _checks(setting: Setting, sides: Sequence[Side]) -> Iterator[tuple[str, Estimate, float, str]]:
    new = Figures.of(sides)
    yield "The error rate", new.failed, setting.max_errors / 100, "{:.1%}"
    unanswered = share(side.status not in ("answered", "replied") for side in sides)
    yield "The share left unanswered", unanswered, _MOST_UNANSWERED, "{:.1%}"
    if setting.max_p95 is not None:
        yield "The p95 latency", new.p95_seconds, setting.max_p95, "{:.2f} s"
    if setting.max_usd is not None:
        yield "The cost a request", new.usd, float(setting.max_usd), "${:.5f}"


def _after_observing(supported: Estimate) -> Recommendation:
    if supported.value is None or supported.n < ENOUGH:
        return _wait(f"{supported.n} answers have been checked; {ENOUGH} are needed.")
    found = f"{1 - supported.value:.1%} of the old answers are not fully supported."
    if (supported.low or 0) >= 0.95:
        return Recommendation(action="stay", reason=f"{found} Plain RAG may be enough here.")
    return Recommendation(action="advance", reason=f"{found} Go to shadow to see how rna does.")


def _wait(reason: str) -> Recommendation:
    return Recommendation(action="not enough data", reason=reason)

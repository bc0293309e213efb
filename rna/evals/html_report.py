"""A run as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from html import escape
from urllib.parse import quote

from rna.episodes import Store
from rna.errors import ErasedError, NotFoundError
from rna.evals import metrics, recorded
from rna.evals.runs import Comparison, Row, Run

HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem 1rem .3rem 0; border-bottom: 1px solid #8884; text-align: left;
  vertical-align: top }
pre { white-space: pre-wrap; overflow-wrap: anywhere; font-size: 13px }
svg { max-width: 40rem } svg text { fill: currentColor; font-size: 12px }
</style>"""
_WIDTH, _HEIGHT, _MARGIN = 520, 260, 50
_PER_QUESTION = (
    "calls",
    "correctness",
    "recall",
    "reasoning",
    "consistency",
    "consistency_reordered",
)


class _Markup(str):
    """The one kind of cell that is not escaped."""


def page(
    run: Run, store: Store, comparison: Comparison | None = None, console: str | None = None
) -> str:
    """Questions and answers are read from the store. ``console`` is the review console's URL."""
    name, summary = escape(run.header.name), run.summary()
    parts = [
        HEAD,
        f"<title>Evaluation {name}</title><h1>Evaluation {name}</h1>",
        f"<p>{len(run.rows)} questions, {sum(row.failed for row in run.rows)} failed. "
        f"Retrieval is at k = {run.header.k}.</p>",
        _table(
            ["Stage", "Metric", "Value (95% interval)", "Questions"],
            (
                [stage, metric, summary[metric].text(metrics.form(metric)), summary[metric].n]
                for stage, names in metrics.STAGES.items()
                for metric in names
                if metric in summary
            ),
        ),
    ]
    if points := run.risk_coverage():
        parts += ["<h2>Risk and coverage</h2>", _plot(points)]
    if comparison is not None:
        parts += _compared(comparison)
    shown = [metric for metric in _PER_QUESTION if metric in summary]
    rows = sorted(run.rows, key=lambda row: (not row.failed, row.scores.get("correctness", 1)))
    parts += [
        "<h2>Questions, failures first</h2>",
        _table(
            ["Id", "Status", *shown, "Question and episodes"],
            (
                [
                    row.id,
                    "failed" if row.failed else row.status or "",
                    *(f"{row.scores[m]:.2g}" if m in row.scores else "" for m in shown),
                    _episodes(row, store, console),
                ]
                for row in rows
            ),
        ),
    ]
    return "\n".join([*parts, "</html>\n"])


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        texts = (cell if isinstance(cell, _Markup) else escape(str(cell)) for cell in cells)
        return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>\n"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


def _compared(comparison: Comparison) -> list[str]:
    return [
        f"<h2>Against {escape(comparison.baseline)}</h2>",
        _table(
            ["Metric", "Paired difference (95% interval)", "Questions"],
            ([m, d.text(metrics.form(m, "+")), d.n] for m, d in comparison.differences.items()),
        ),
        "<h3>Questions that changed</h3>",
        _table(
            ["Id", "Metric", "Before", "After"],
            ([c.id, c.metric, f"{c.before:.2g}", f"{c.after:.2g}"] for c in comparison.changes),
        ),
    ]


def _episodes(row: Row, store: Store, console: str | None) -> _Markup:
    question, body = "", []
    first = [("episode", row.episode_id)] if row.episode_id else []
    others = [*(("repeat", id) for id in row.repeats), *(("fixed", id) for id in row.fixed)]
    for kind, episode_id in (*first, *others):
        text, link = "(no longer in the store)", escape(episode_id)
        with contextlib.suppress(NotFoundError, ErasedError):
            episode = store.get(episode_id)
            question, result = episode.question, recorded.outcome(episode)
            text = "" if result is None else f"{result.trace}\n{result.reason or ''}"
            if result is not None and result.reply is not None:
                text = f"Reply: {result.reply}\n\n{text}"
        if console:
            address = f"{console.rstrip('/')}/#/episodes/{quote(episode_id, safe='')}"
            link = f'<a href="{escape(address)}">{link}</a>'
        body.append(f"<p>{kind}: <code>{link}</code></p><pre>{escape(text)}</pre>")
    if not body:
        return _Markup("")
    title = escape(question or "(erased)")
    return _Markup(f"<details><summary>{title}</summary>{''.join(body)}</details>")


def _plot(points: Sequence[tuple[float, float, float]]) -> str:
    top = next(each for each in (0.1, 0.2, 0.5, 1) if each >= max(risk for *_, risk in points))

    def at(coverage: float, risk: float) -> tuple[float, float]:
        return round(_MARGIN + coverage * _WIDTH, 1), round(20 + (1 - risk / top) * _HEIGHT, 1)

    marks = []
    for step in range(6):
        (x, y), (left, bottom) = at(step / 5, top * step / 5), at(0, 0)
        marks += [
            f'<path d="M{left} {y}h{_WIDTH}" stroke="#8884"/>',
            f'<text x="{left - 6}" y="{y + 4}" text-anchor="end">{top * step / 5:.0%}</text>',
            f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{step / 5:.0%}</text>',
        ]
    line = " ".join("{},{}".format(*at(coverage, risk)) for _, coverage, risk in points)
    marks.append(f'<polyline points="{line}" fill="none" stroke="#2b7de9" stroke-width="2"/>')
    for score, coverage, risk in points:
        x, y = at(coverage, risk)
        marks.append(
            f'<circle cx="{x}" cy="{y}" r="3" fill="#2b7de9"><title>From a score of {score:.2f}: '
            f"{coverage:.0%} answered, {risk:.0%} of them wrong</title></circle>"
        )
    return (
        f'<svg viewBox="0 0 {_WIDTH + 80} {_HEIGHT + 60}" role="img" '
        f'aria-label="Wrong answers against questions answered">{"".join(marks)}'
        f'<text x="{_MARGIN}" y="11">Wrong among answered</text>'
        f'<text x="{_MARGIN + _WIDTH / 2}" y="{_HEIGHT + 56}" text-anchor="middle">'
        "Questions answered, as the evaluator's threshold is lowered</text></svg>"
    )

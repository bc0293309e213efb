"""A backtest as lines of text, and as one HTML page with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from rna.evals.backtest.comparison import Difference, Side
from rna.evals.backtest.runner import Backtest
from rna.evals.html_report import HEAD

_WORDS = {
    "new_action": "a new write",
    "failed": "a new failure",
    "lost_action": "a lost write",
    "ruling": "another ruling",
    "status": "another status",
    "answer": "another answer",
    "cost": "a cost over 10% higher",
}


def overview(backtest: Backtest) -> Iterator[str]:
    yield f"{len(backtest.changed)} of {backtest.compared} episodes changed."
    yield from (f"{count} with {_WORDS[kind]}" for kind, count in backtest.counts.items())
    yield (
        f"They cost ${backtest.usd_before:.4f}, and would now cost ${backtest.usd_after:.4f}. "
        f"The backtest spent ${backtest.spent:.4f}."
    )
    if backtest.stopped:
        yield f"It stopped after {backtest.compared} of {backtest.chosen}: {backtest.stopped}"


def heading(found: Difference) -> str:
    return f"{found.before.episode_id}: {', '.join(_WORDS[kind] for kind in found.kinds)}"


def details(found: Difference, side: Side) -> Iterator[str]:
    """What is particular to one side."""
    yield from map(str, found.only_in(side))
    if {"status", "answer"}.intersection(found.kinds):
        yield f"{side.status}: {side.answer or '(no answer)'}"
    if "cost" in found.kinds:
        yield f"${side.usd:.4f}"


def backtest_page(backtest: Backtest) -> str:
    def cell(*lines: str | None) -> str:
        return f"<td>{''.join(f'<pre>{escape(line)}</pre>' for line in lines if line)}</td>"

    rows = (
        f"<tr>{cell(heading(each), each.question, each.partial and f'Note: {each.partial}.')}"
        f"{cell(*details(each, each.before))}"
        f"{cell(*details(each, each.after), f'Fork {each.after.episode_id}')}</tr>"
        for each in backtest.changed
    )
    name = escape(backtest.name)
    return "\n".join(
        [
            f"{HEAD}<title>Backtest {name}</title><h1>Backtest {name}</h1>",
            *(f"<p>{escape(line)}</p>" for line in overview(backtest)),
            "<table><tr><th>Episode, worst first</th><th>Before</th><th>After</th></tr>",
            *rows,
            "</table></html>\n",
        ]
    )

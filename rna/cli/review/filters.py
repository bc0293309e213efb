"""The options that choose episodes, shared by every command that takes many."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

import typer

from rna.errors import InputError
from rna.text.times import moment, zone_of

_HELP = {
    "at": 'Running at this time, such as "2026-12-22 14:17".',
    "since": "Started from this time, or within 2h, 7d…",
    "until": "Started before this time.",
    "tz": "The zone of the times given and shown, such as Europe/Berlin. Default: local.",
    "status": "running, answered, replied, inconclusive, escalated, failed or cancelled.",
    "principal": "The caller's id.",
    "tenant": "The caller's tenant.",
    "agent": "The agent's name.",
    "tool": "Asked for this tool.",
    "thread": "In this conversation.",
    "trace_id": "In this OpenTelemetry trace.",
    "parent": "Forks of this episode.",
    "text": "In the question or the answer.",
    "feedback": "Marked right, or wrong.",
    "tag": "Has this tag.",
}
_REPEATED = ("tag",)
_ONE, _MANY = str | None, list[str] | None


class Selection:
    """``filters`` are the arguments of `Store.find`."""

    def __init__(self, given: dict[str, Any]) -> None:
        for name, value in given.items():
            if value == "":  # often a variable that is not set; ignoring it would match everything
                raise InputError(f"--{name.replace('_', '-')} is empty. Give it a value.")
        self.zone = zone_of(given.pop("tz"))
        given["tags"] = given.pop("tag")
        self.filters = {key: value for key, value in given.items() if value}
        for key in ("since", "until"):
            if key in self.filters:
                self.filters[key] = moment(self.filters[key], self.zone)[0]
        since, until = self.filters.get("since"), self.filters.get("until")
        if since and until and since >= until:
            raise InputError("--since must be earlier than --until, as in --since 2h --until 1h.")
        if "at" in self.filters:
            self.filters["at"], self.filters["within"] = moment(self.filters["at"], self.zone)

    def shown(self, when: datetime) -> str:
        return when.astimezone(self.zone).strftime("%Y-%m-%d %H:%M:%S %Z")


def selecting(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's ``selection`` parameter with the options that make one."""
    own = inspect.signature(command, eval_str=True).parameters
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                _MANY if name in _REPEATED else _ONE,
                typer.Option(help=text, rich_help_panel="Which episodes"),
            ],
        )
        for name, text in _HELP.items()
    ]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(Selection({name: given.pop(name) for name in _HELP}), **given)

    parameters = [each for name, each in own.items() if name != "selection"] + added
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run

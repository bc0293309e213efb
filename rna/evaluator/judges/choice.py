"""Turns what a user names as the verifier into a judge."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from rna.contracts.base import Json
from rna.episodes.journal import CodeAbsent
from rna.errors import InputError
from rna.evaluator.judges.base import Judge
from rna.evaluator.judges.chat import ChatJudge
from rna.evaluator.judges.decision import DecisionJudge
from rna.evaluator.judges.local import LocalJudge
from rna.models.chat import Chat, Price

_LOCAL = "local:"


def judge_for(verifier: Any, price: Price | None) -> Judge:
    if isinstance(verifier, Judge):
        return verifier
    if verifier is None:
        return LocalJudge()
    if isinstance(verifier, str) and verifier.startswith(_LOCAL):
        return LocalJudge(verifier.removeprefix(_LOCAL))
    # Whoever made a decision model has imported this already; older LangChains lack it.
    decisions = sys.modules.get("langchain_core.decisions.base")
    if decisions and isinstance(verifier, decisions.BaseDecisionModel):
        return DecisionJudge(f"{verifier._provider}:{verifier.model}", verifier, price)
    if not isinstance(verifier, str | Chat) and not hasattr(verifier, "ainvoke"):
        raise InputError(
            f"A {type(verifier).__name__} cannot verify claims. Pass 'provider:model', a LangChain "
            "chat or decision model, a Judge, or an Evaluator."
        )
    return ChatJudge(verifier if isinstance(verifier, Chat) else Chat(verifier, price=price))


def settings_of(judge: Judge) -> dict[str, Json]:
    """An application's own judge is marked, so that it is never rebuilt as one of rna's."""
    if type(judge) in (LocalJudge, ChatJudge, DecisionJudge):
        return judge.settings()
    return {"kind": "own", "model": judge.name, "settings": judge.settings()}


def restored(settings: Mapping[str, Json]) -> Judge:
    match settings["kind"]:
        case "own":
            raise CodeAbsent(f"The judge {settings['model']} is the application's own.")
        case "local":
            return LocalJudge(settings["model"])
        case "chat":
            return ChatJudge(Chat.restore(settings["model"]))
        case _:
            return DecisionJudge(settings["model"])

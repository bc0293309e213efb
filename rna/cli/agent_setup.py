"""The agent that the command line builds when no application is named."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli.options import app_named, load_agent, open_store
from rna.errors import InputError

if TYPE_CHECKING:
    from rna.agent import Agent
    from rna.episodes import Store

NAME = "ask"
_LONGEST_TAG = 256
_MOST_DOCS = 20

DocsOption = Annotated[
    list[str] | None, typer.Option("--docs", metavar="PATH", help="Files, folders or URLs to ask.")
]
ModelOption = Annotated[
    str | None, typer.Option("--model", help="provider:model that plans and reasons.")
]
EvaluatorOption = Annotated[
    str | None, typer.Option("--evaluator", help="provider:model that checks the answer.")
]
PlannerOption = Annotated[
    str | None,
    typer.Option("--planner", help="model, or local to have a small --model only write."),
]
ModeOption = Annotated[str | None, typer.Option("--mode", help="search, read or hybrid.")]
ProfileOption = Annotated[
    str | None, typer.Option("--profile", help="review, unattended or advisory.")
]
CalibrationOption = Annotated[
    str | None, typer.Option("--calibration", metavar="FILE", help="From rna calibrate.")
]
BudgetOption = Annotated[str | None, typer.Option("--budget", metavar="USD", help="Per episode.")]


@dataclass(frozen=True)
class Setup:
    """It is kept in an episode's tags, so that the episode can be resumed or forked."""

    docs: tuple[str, ...] = ()
    model: str | None = None
    evaluator: str | None = None
    mode: str | None = None
    profile: str | None = None
    calibration: str | None = None
    budget: str | None = None
    planner: str | None = None

    def tags(self) -> list[str]:
        files = {"docs": self.docs, "calibration": (self.calibration,) if self.calibration else ()}
        tags = [
            f"{key}={path if '://' in path else os.path.abspath(os.path.expanduser(path))}"
            for key, paths in files.items()
            for path in paths
        ]
        if len(tags) > _MOST_DOCS or not all(
            len(t) <= _LONGEST_TAG and t.isprintable() for t in tags
        ):
            tags = ["docs=?"]
        return tags + [f"{k}={v}" for k, v in vars(self).items() if v and k not in files]

    def over(self, store: Store, episode_id: str) -> Setup:
        """These options, with what is left out taken from the episode."""
        episode = store.get(episode_id)
        if episode.agent.name != NAME:
            raise InputError(
                f"Episode {episode_id} belongs to the agent {episode.agent.name!r}. "
                "Name that with --app module:agent."
            )
        # An imported record is data: the files and models that it names are not opened.
        tags = () if store.summary(episode_id).imported else episode.tags
        pairs = [tag.partition("=")[::2] for tag in tags]
        docs = self.docs or tuple(value for key, value in pairs if key == "docs")
        if docs == ("?",):
            raise InputError(f"Episode {episode_id} does not list its documents. Give --docs.")
        merged = {key: value or dict(pairs).get(key) for key, value in vars(self).items()}
        return Setup(**{**merged, "docs": docs})  # type: ignore[arg-type]

    def agent(self, store: Store) -> Agent:
        from rna.agent import Agent
        from rna.cli.answers.knowledge import knowledge_tools
        from rna.contracts.base import checked
        from rna.contracts.budget import Budget
        from rna.evaluator import ClaimEvaluator
        from rna.models.chat import Chat
        from rna.planner import LocalPlanner
        from rna.reasoner import PlainReasoner
        from rna.runtime import require_local_models

        try:
            budget = checked(Budget, usd=self.budget and self.budget.lstrip("$"))
        except InputError:
            raise InputError(
                f"--budget {self.budget} is no amount. Give dollars, as in --budget 0.50."
            ) from None
        if self.planner not in (None, "local", "model"):
            raise InputError(
                f"The planner {self.planner!r} is unknown. Use --planner local or model."
            )
        if self.planner == "model" and not self.model:
            raise InputError("--planner model needs a model. Add --model provider:model.")
        if not (self.model and self.evaluator):
            require_local_models()
        chat, only_writes = self.model and Chat(self.model), self.planner == "local"
        return Agent(
            chat,
            evaluator=ClaimEvaluator(
                self.evaluator,
                profile=self.profile or "review",  # type: ignore[arg-type]
                calibration=self.calibration,
            ),
            planner=LocalPlanner() if only_writes else None,
            reasoner=PlainReasoner(chat) if chat and only_writes else None,
            budget=budget,
            tools=knowledge_tools(self.docs, self.mode, self.model),
            store=store,
            name=NAME,
        )


def agent_for(app: str | None, store: str | None, setup: Setup) -> Agent:
    """The application's agent, or the command line's own."""
    if named := app_named(app):
        if flags := [f"--{key}" for key, value in vars(setup).items() if value]:
            raise InputError(
                f"{', '.join(flags)} cannot go with --app. Set that in the application."
            )
        return load_agent(named, store)
    return setup.agent(open_store(store))

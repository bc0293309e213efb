"""``rna diagnose``."""

from __future__ import annotations

import functools
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli import agent_setup, options
from rna.cli.output import JsonFlag, emit, home, one_line, progress, say, table
from rna.errors import CallFailed, ErasedError, InputError, NotFoundError

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from rna.agent import Agent
    from rna.evals import Aids, Diagnosis
    from rna.knowledge import Knowledge

    Diagnose = Callable[[str, Sequence[str] | None], Diagnosis]


def diagnose(
    episode_id: Annotated[str | None, typer.Argument(metavar="ID", help="An episode.")] = None,
    expected: Annotated[
        list[str] | None, typer.Option(metavar="ANSWER", help="An answer that would be right.")
    ] = None,
    unanswerable: Annotated[
        bool, typer.Option("--unanswerable", help="It should have given no answer.")
    ] = False,
    stronger: Annotated[
        str | None, typer.Option(help="provider:model to try on the same passages.")
    ] = None,
    run: Annotated[
        str | None, typer.Option("--run", help="Count this eval run's failures by stage.")
    ] = None,
    questions: Annotated[
        str | None, typer.Option(metavar="FILE", help="The run's questions, if they have moved.")
    ] = None,
    docs: agent_setup.DocsOption = None,
    app: options.AppOption = None,
    store: options.StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the stage at which an answer went wrong, and what to change."""
    from rna import evals

    if (episode_id is None) == (run is None) or (run and (expected or unanswerable)):
        raise InputError("Give an episode, as in: rna diagnose ID --expected ANSWER, or --run RUN.")
    if expected and unanswerable:
        raise InputError("--expected and --unanswerable contradict each other. Give one.")
    own = agent_setup.Setup(tuple(docs or ()))
    application = agent_setup.agent_for(app, store, own) if options.app_named(app) else None
    opened = application.store if application else options.open_store(store)

    @functools.cache
    def agent_of(setup: agent_setup.Setup) -> Agent:
        return setup.agent(opened)

    def one(episode_id: str, wanted: Sequence[str] | None) -> Diagnosis:
        episode = opened.get(episode_id)
        aids: Aids = {"agent": application, "stronger": stronger}
        if application is None and episode.agent.name == agent_setup.NAME:
            aids["agent"] = agent_of(own.over(opened, episode.id))
        elif application is None:
            aids["knowledge"] = _index(docs or ())
        return evals.diagnose(episode, wanted, **aids)

    if run is not None:
        _over_run(run, questions, one, as_json)
    elif as_json:
        emit(one(episode_id or "", [] if unanswerable else expected or None))
    else:
        say(str(one(episode_id or "", [] if unanswerable else expected or None)))


def _index(docs: Sequence[str]) -> Knowledge | None:
    """For another agent's episode: the named documents, or the default index if there is one."""
    from rna.cli.answers import knowledge

    if docs:
        return knowledge.index_of(docs)
    return knowledge.default_index() if (home() / "knowledge").is_dir() else None


def _over_run(name: str, questions: str | None, one: Diagnose, as_json: bool) -> None:
    from rna.evals import Run, read_cases

    run = Run.load(name)
    if not (file := questions or run.header.questions):
        raise InputError(f"The run {name} names no question file. Give --questions FILE.")
    cases = {case.key: case for case in read_cases(file)}
    wrong = [row for row in run.rows if row.scores.get("correctness") == 0 and row.episode_id]
    found: dict[str, Diagnosis] = {}
    for number, row in enumerate(wrong, 1):
        try:
            if row.key not in cases:
                raise NotFoundError(f"it has changed in {file} since the run.")
            found[row.id] = one(row.episode_id or "", cases[row.key].answers)
            progress(f"Diagnosed {number} of {len(wrong)}")
        except (NotFoundError, ErasedError, CallFailed) as error:
            progress(f"Left out question {one_line(row.id, 40)}: {error}")
    counts = Counter(each.stage or "unknown" for each in found.values())
    counts += Counter({"unknown": len(wrong) - len(found)})
    if as_json:
        rows = [{"id": id, **dict(each)} for id, each in found.items()]
        emit({"run": run.header.name, "failures": len(wrong), "stages": counts, "diagnoses": rows})
        return
    say(f"{len(wrong)} of {len(run.rows)} questions went wrong in {run.header.name}.")
    if wrong:
        say()
        table(["Stage", "Failures"], counts.most_common())
        say()
        table(
            ["Question", "Stage", "Episode", "Change"],
            [[one_line(id, 40), d.stage, d.episode_id, d.fix] for id, d in found.items()],
        )

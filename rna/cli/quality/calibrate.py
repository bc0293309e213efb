"""``rna calibrate``."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli import agent_setup, options
from rna.cli.output import JsonFlag, emit, home, plural, progress, say
from rna.errors import ErasedError, InputError, RnaError

if TYPE_CHECKING:
    from rna.agent import Agent
    from rna.contracts.principal import Principal
    from rna.episodes import Episode
    from rna.knowledge.readers import Row

_PROGRESS_SECONDS = 5
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ONLY_RUNS = (
    "A calibration bounds the error of run's answers, and a conversation's replies are scored "
    "another way. Label episodes of run, or measure conversations with: rna eval"
)
_FILE_HELP = "JSON Lines or CSV: question and answers, or episode_id and either answers or right."


def calibrate(
    file: Annotated[str | None, typer.Argument(help=_FILE_HELP)] = None,
    audit: Annotated[bool, typer.Option("--audit", help="Use the audit sample's labels.")] = False,
    max_error: Annotated[
        float, typer.Option(help="The share of answers that may be wrong.")
    ] = 0.05,
    confidence: Annotated[float, typer.Option(help="How sure to be of that.")] = 0.95,
    output: Annotated[
        str | None, typer.Option("--output", "-o", help="Default: calibration.json in $RNA_HOME.")
    ] = None,
    docs: agent_setup.DocsOption = None,
    model: agent_setup.ModelOption = None,
    evaluator: agent_setup.EvaluatorOption = None,
    planner: agent_setup.PlannerOption = None,
    principal: options.PrincipalOption = None,
    scope: options.ScopeOption = None,
    tenant: options.TenantOption = None,
    app: options.AppOption = None,
    store: options.StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Choose the threshold that bounds the error among answered questions."""
    from rna.evals import matches
    from rna.evaluator import calibrate as certify
    from rna.evaluator import label, loosest, made_with, require_shares
    from rna.knowledge.readers import read_rows

    require_shares(max_error, confidence)
    if (file is None) != audit:
        raise InputError("Give a file of labelled questions, or --audit.")
    rows = read_rows(file, [], one_of=["question", "episode_id"]) if file else []
    truths = [_truth(row) for row in rows]
    if audit:
        episodes, truths = _audited(store, app)
    elif all(row.fields.get("episode_id") for row in rows):
        episodes = _recorded(rows, store, app)
    else:
        questions = [_question(row, truth) for row, truth in zip(rows, truths, strict=True)]
        profile = None if options.app_named(app) else "unattended"
        setup = agent_setup.Setup(
            tuple(docs or ()), model, evaluator, profile=profile, planner=planner
        )
        caller = options.principal_of(principal, scope, tenant)
        episodes = _ask(agent_setup.agent_for(app, store, setup), questions, caller)
        _keep(episodes, truths)
    made = certify(
        [label(*pair, matches) for pair in zip(episodes, truths, strict=True)],
        max_error,
        confidence,
        loosest=loosest(episodes),
    ).model_copy(update=made_with(episodes))
    path = output or str(home() / "calibration.json")
    made.save(path)
    if as_json:
        emit({"path": path, **made.model_dump()})
        return
    say(
        f"From a score of {made.threshold:g}, at most {max_error * 100:g}% of answers are wrong, "
        f"with {confidence * 100:g}% confidence.\n"
        f"Of {made.labels} labelled episodes it answers {made.answered}, {made.wrong} wrongly. "
        f"Yield: {made.yield_after:.2f}, against {made.yield_before:.2f} with no bound.\n"
        f"Use it with: rna ask --calibration {path}"
    )


def _truth(row: Row) -> bool | list[str]:
    right = row.fields.get("right")
    if right not in (None, ""):
        if str(right).lower() not in _TRUTHS:
            raise InputError(f"{row.where}: 'right' must be true or false. Mend that line.")
        return _TRUTHS[str(right).lower()]
    name = "answers" if "answers" in row.fields else "answer"
    if name not in row.fields:
        raise InputError(f"{row.where} has no 'answers'. List them, or give [] if there is none.")
    given = row.fields[name]
    if isinstance(given, str) and given.startswith("["):
        try:
            given = json.loads(given)
        except ValueError as error:
            raise InputError(f"{row.where}: {name!r} is not a JSON list. Mend it.") from error
    listed = given if isinstance(given, list) else [given]
    if any(isinstance(answer, dict | list) for answer in listed):
        raise InputError(f"{row.where}: {name!r} must be text or a list of texts. Mend it.")
    return [str(answer) for answer in listed if answer not in (None, "")]


def _question(row: Row, truth: bool | list[str]) -> str:
    from rna.runtime import require_question

    if isinstance(truth, bool):
        raise InputError(f"{row.where}: 'right' labels an episode. Give every row an 'episode_id'.")
    if row.fields.get("history") or row.fields.get("chat_history"):
        raise InputError(f"{row.where} has a history. {_ONLY_RUNS}")
    text = row.text("question")
    try:
        return require_question(text)
    except InputError as error:
        raise InputError(f"{row.where}: {error}") from error


def _recorded(rows: Sequence[Row], store: str | None, app: str | None) -> list[Episode]:
    opened = options.open_store(store, app)
    episodes: dict[str, Episode] = {}
    for row in rows:
        episode = opened.get(row.text("episode_id"))
        if episode.agent.converses:
            raise InputError(f"{row.where}: episode {episode.id} is a turn. {_ONLY_RUNS}")
        if episodes.setdefault(episode.id, episode) is not episode:
            raise InputError(f"{row.where} repeats episode {episode.id}. Label each one once.")
    return list(episodes.values())


def _audited(store: str | None, app: str | None) -> tuple[list[Episode], list[bool | list[str]]]:
    """The reviews of the newest version of the agent: older ones were scored another way."""
    from rna.episodes import Audit
    from rna.evaluator import made_with

    opened = options.open_store(store, app)
    reviewed = []
    for review in Audit(opened).reviews():
        with contextlib.suppress(ErasedError):
            reviewed.append((opened.get(review.episode_id), review.correct))
    if not reviewed:
        raise InputError("The audit sample has no labels yet. See: rna audit list")
    runs = [pair for pair in reviewed if not pair[0].agent.converses]
    if not runs:
        raise InputError(f"Every labelled episode of the audit sample is a turn. {_ONLY_RUNS}")
    if turns := len(reviewed) - len(runs):
        progress(f"Left out {plural(turns, 'turn')}. {_ONLY_RUNS}")
    reviewed = runs
    names = {episode.agent.name for episode, _ in reviewed}
    if named := options.app_named(app):
        names &= {options.load_agent(named, store).name}
    if len(names) != 1:
        raise InputError("Name the agent whose audit sample to use, with --app module:agent.")
    reviewed = [pair for pair in reviewed if pair[0].agent.name in names]
    newest = made_with([reviewed[-1][0]])
    current = [pair for pair in reviewed if made_with([pair[0]]) == newest]
    return [episode for episode, _ in current], [right for _, right in current]


def _ask(agent: Agent, questions: Sequence[str], caller: Principal) -> list[Episode]:
    episodes, told = [], time.monotonic()
    for number, question in enumerate(questions, 1):
        result = agent.run(question, principal=caller, tags=["calibration"])
        if result.status == "failed":
            if number == 1:
                raise RnaError(f"The first question failed: {result.reason}")
            progress(f"Episode {result.episode_id} failed, and counts as unanswered.")
        episodes.append(agent.store.get(result.episode_id))
        if time.monotonic() - told > _PROGRESS_SECONDS:
            told = time.monotonic()
            progress(f"Asked {number} of {len(questions)}")
    return episodes


def _keep(episodes: Sequence[Episode], truths: Sequence[bool | list[str]]) -> None:
    """Asking is the costly part, and another bound can be tried on the same episodes."""
    path = home() / "calibration-labels.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    pairs = zip(episodes, truths, strict=True)
    path.write_text(
        "".join(f"{json.dumps({'episode_id': e.id, 'answers': t})}\n" for e, t in pairs)
    )
    progress(f"To try another bound without asking again: rna calibrate {path}")

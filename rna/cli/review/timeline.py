"""An episode as one readable timeline."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING

from rna.cli import results
from rna.cli.output import one_line, plural, say
from rna.contracts.base import Json
from rna.foundation import addresses
from rna.foundation.values import as_text
from rna.text.visible_json import exact

if TYPE_CHECKING:
    from rna.episodes import Entry, Episode


def show(episode: Episode, zone: tzinfo | None, *, full: bool) -> None:
    for line in _header(episode, zone):
        say(line)
    say()
    day = episode.events[0].at.astimezone(zone).date()
    for entry in episode.timeline():
        if summary := _summary(entry, zone):
            when = entry.at.astimezone(zone)
            if when.date() != day:
                say(f"{(day := when.date())}")
            clock = when.strftime("%H:%M:%S.%f")[:-3]
            where = addresses.within_agent(entry.address)
            what = one_line(summary, 240) + _price(entry)
            say(f"{clock} {'  │ ' * entry.depth}{where or '-'}  {what}")
        if full and entry.kind in ("model", "tool", "read"):
            say(f"    request: {as_text(entry.request)}\n    result: {as_text(entry.result)}")
    result = episode.result
    if result is None:
        say(f"\nIt is running, or its driver died. Continue it with: rna resume {episode.id}")
        return
    cited = {citation.evidence for claim in result.claims for citation in claim.citations}
    if result.evidence:
        say("\nEvidence, best first (* cited)")
    for item in result.evidence:
        place = one_line(" > ".join(filter(None, (item.source, item.section))))
        score = "" if item.score is None else f" ({item.score:.2f})"
        text = item.text if full else one_line(item.text, 120)
        say(f" {'*' if item.id in cited else ' '}{item.id} {place}{score}: {text}")
    say()
    results.show(result)


def _time(when: datetime, zone: tzinfo | None) -> str:
    return when.astimezone(zone).strftime("%Y-%m-%d %H:%M:%S %Z")


def decided(decision: Json, zone: tzinfo | None) -> str:
    """Who chose what and when, with the edit and the reason."""
    when = _time(datetime.fromisoformat(decision["at"]), zone)
    parts = [f"{decision['choice']} by {decision['by']} at {when}"]
    for name in ("args", "result", "answer", "claim", "reason", "message"):
        if decision.get(name) is not None:
            parts.append(f"{name} {exact(decision[name])}")
    return ", ".join(parts)


def _header(episode: Episode, zone: tzinfo | None) -> Iterator[str]:
    agent, principal = episode.agent, episode.principal
    started = _time(episode.events[0].at, zone)
    yield f"Episode   {episode.id}, {episode.status}, started {started}"
    yield f"Question  {one_line(episode.question, 500)}"
    tenant = f" of {principal.tenant}" if principal.tenant else ""
    scopes = ", ".join(sorted(principal.scopes)) or "none"
    yield f"Principal {one_line(principal.id + tenant)}, scopes: {scopes}"
    yield f"Agent     {agent.name}, machine {agent.machine}, rna {episode.record.start['release']}"
    for role in ("planner", "reasoner", "evaluator"):
        seam = getattr(agent, role)
        yield f"  {role:10}{seam.name} {seam.version} {', '.join(seam.models)}".rstrip()
    yield f"  {'tools':10}{', '.join(f'{t.name} {t.version}' for t in agent.tools) or 'none'}"
    if (lineage := episode.lineage) is not None:
        changes = [f"again from {lineage.at}"] * bool(lineage.at)
        changes += [f"another result for {address}" for address in lineage.results]
        changes += ["writes allowed"] * lineage.allow_writes
        yield f"Fork of   {', '.join([lineage.parent, *changes])}"
    if episode.tags:
        yield f"Tags      {one_line(', '.join(episode.tags), 500)}"
    if episode.thread is not None:
        yield f"Thread    {episode.thread}"
    cost = episode.cost
    yield f"Cost      {results.money(cost)}, {plural(cost.calls, 'call')}, {cost.tokens} tokens"


def _price(entry: Entry) -> str:
    facts = [f"from the {entry.origin}"] if entry.origin else []
    if entry.cost is not None and entry.cost.usd != 0:
        facts.append(results.money(entry.cost))
    if entry.cost is not None and entry.cost.tokens:
        facts.append(f"{entry.cost.tokens} tokens")
    facts += ["overrun"] * entry.overrun + [f"{entry.ms} ms"] * (entry.ms is not None)
    return f"  [{', '.join(facts)}]" if facts else ""


def _summary(entry: Entry, zone: tzinfo | None) -> str | None:
    request, result = entry.request, entry.result
    called = entry.name
    if entry.kind in ("tool", "intent") and isinstance(request, dict) and "args" in request:
        called = f"{entry.name} {one_line(as_text(request['args']), 100)}"
    if entry.error is not None:
        return f"{called}: {entry.error['code']}: {entry.error['message']}"
    match entry.kind:
        case "intent":
            return f"{called}: begun, with no result yet"
        case "tool" | "read":
            return f"{called} → {_value(result)}"
        case "model":
            said = result.get("text") if isinstance(result, dict) else None
            return f"{called} → {one_line(said, 100)}" if isinstance(said, str) else called
        case "permission":
            return f"{result['effect']} {called} ({result['rule']}) {result.get('reason', '')}"
        case "route":
            return f"→ {request['to']}" + (f": {request['why']}" if "why" in request else "")
        case "seam":
            return f"{called}: {_seam(entry.seam, request, result)}"
        case "check":
            said = result["denied"] if called == "admission" else result
            return f"{called}: {as_text(said)}" if said else None
        case "escalation":
            return f"{request['kind']} {result['id']}: {request['reason']}"
        case "decision":
            return decided(result, zone)
        case "child":
            return f"sub-agent {called} ({result}): {request['question']}"
        case "return":
            return f"{request['status']}: {request.get('answer') or request.get('reason')}"
        case "end":
            return f"{'suspended' if result['status'] == 'escalated' else 'ended'}"
        case "resume":
            return "resumed"
    return None


def _value(result: Json) -> str:
    passages = result.get("passages") if isinstance(result, dict) else result
    if (
        isinstance(passages, list)
        and passages
        and all(isinstance(p, dict) and "source" in p for p in passages)
    ):
        return f"{len(passages)} passages"
    return one_line(as_text(result), 100)


def _seam(seam: str | None, request: Json, result: Json) -> str:
    if not isinstance(result, dict):
        return _value(result)
    if seam == "planner" and result.get("reply") is not None:
        return f"drafted: {result['reply']}"
    if seam == "planner":
        return ", ".join(f"{s['id']} ({s['tool']})" for s in result.get("steps", ())) or "no steps"
    if seam == "reasoner":
        dropped = f" (not shown: {' '.join(request['dropped'])})" if "dropped" in request else ""
        return f"{result.get('answer') or 'no answer'}{dropped}"
    if seam == "evaluator":
        verdict = (
            f"passed: {result['passed']}" if "passed" in result else f"score {result['score']:.2f}"
        )
        return " ".join([verdict, *(f"[{each['kind']}]" for each in result.get("findings", ()))])
    return _value(result)

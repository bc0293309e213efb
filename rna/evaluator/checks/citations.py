"""The checks on a claim that need no model: its quotes, its details and its arithmetic."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from rna.contracts.claims import Citation, Claim, Finding, FindingKind
from rna.contracts.evidence import Evidence
from rna.contracts.seams import Request
from rna.evaluator.checks.arithmetic import work_out
from rna.evaluator.checks.figures import Absent, absent_details
from rna.evaluator.checks.quotes import locate
from rna.text.english.words import coverage, terms, words
from rna.text.markup import visible
from rna.text.statements import is_json, joined, statements, statements_under

DOUBTFUL = 0.45
"""The most that a claim scores when a check that can be mistaken finds fault with it."""

_MOST_NAMED = 4
_SERIAL = re.compile(r"(?<!\d)\d{1,3}(?!\d)")
"""The 7 of "chapter-7.md" is not a figure that the document states."""
_WORDS_OF_ARITHMETIC = """
amount answer approximately average calculated calculation change combined computed decline decrease
derivation difference drop equal fell figure gives grew growth higher increase lower mean million
billion thousand net overall percent percentage point proportion ratio result rise rose roughly sum
share therefore thus total value year
"""
_ARITHMETIC_TERMS = frozenset(terms(_WORDS_OF_ARITHMETIC))


@dataclass(frozen=True)
class Inspected:
    """A claim with its quotes located. It can score no more than ``ceiling``."""

    claim: Claim
    cited: tuple[Evidence, ...] = ()
    premises: tuple[Claim, ...] = ()
    ceiling: float = 1.0
    findings: tuple[Finding, ...] = ()
    hints: tuple[Finding, ...] = ()
    """Details that code did not find and could have missed. A capable verifier overrules them."""

    def doubted(self) -> Inspected:
        """With its hints taken as faults."""
        ceiling = min(self.ceiling, DOUBTFUL) if self.hints else self.ceiling
        return replace(self, ceiling=ceiling, findings=(*self.findings, *self.hints), hints=())

    def faulted(
        self, kind: FindingKind, message: str, evidence: str | None = None, ceiling: float = 0.0
    ) -> Inspected:
        finding = Finding(kind=kind, message=message, claim=self.claim.id, evidence=evidence)
        return replace(self, ceiling=min(self.ceiling, ceiling), findings=(*self.findings, finding))

    def is_verbatim(self) -> bool:
        """Whether it repeats whole statements. Part of one may leave out a "not" or an "if"."""
        pieces = []
        for citation in self.claim.citations:
            text = next(item.text for item in self.cited if item.id == citation.evidence)
            quoted = statements_under(citation, text)
            if self.claim.text in (text, joined(quoted), *(said.text for said in quoted)):
                return True
            pieces.append(joined(quoted))
        return bool(pieces) and self.claim.text == "\n".join(pieces)


def inspect(claim: Claim, earlier: Mapping[str, Claim], request: Request) -> Inspected:
    """``earlier`` holds the claims that ``claim`` may build on. The first failure ends it."""
    found = _with_sources(claim, earlier, request)
    if found.ceiling:
        found = with_details(found, request)
    return found


def readable(evidence: Sequence[Evidence]) -> str:
    """Everything that a detail may come from: text, headings, document names and dates.

    Not a tool call's arguments: a model may have made those up.
    """
    lines = []
    for item in evidence:
        lines += [_SERIAL.sub("", item.source), item.title or "", item.section or ""]
        lines += [str(item.timestamp.date())] if item.timestamp else []
        # In JSON, an escape such as \n runs into the word after it.
        lines.append(
            joined(statements(item.text)) if is_json(item.text) else visible(item.text).text
        )
    return "\n".join(lines)


def _with_sources(claim: Claim, earlier: Mapping[str, Claim], request: Request) -> Inspected:
    found = Inspected(claim)
    if claim.id in earlier:
        return found.faulted("reasoning_error", f"Two claims have the id {claim.id}.")
    if not claim.citations and not claim.premises:
        return found.faulted("invented_detail", "The claim has no quote and no premise.")
    for premise in claim.premises:
        if premise not in earlier:
            return found.faulted("reasoning_error", f"{premise} is not an earlier claim.")
    by_id = {item.id: item for item in request.evidence}
    located = []
    for citation in claim.citations:
        item = by_id.get(citation.evidence)
        span = item and locate(citation.quote, item.text)
        if item and span:
            where = {"source": item.source, "start": span[0], "end": span[1]}
            located.append(Citation(evidence=item.id, quote=item.text[slice(*span)], **where))
        else:
            located.append(Citation(evidence=citation.evidence, quote=citation.quote))
            found = _misquoted(found, citation, request)
    return replace(
        found,
        claim=claim.model_copy(update={"citations": tuple(located)}),
        cited=tuple(
            by_id[id_] for id_ in dict.fromkeys(c.evidence for c in located) if id_ in by_id
        ),
        premises=tuple(earlier[premise] for premise in claim.premises),
    )


def _misquoted(found: Inspected, citation: Citation, request: Request) -> Inspected:
    quote, credited = citation.quote, citation.evidence
    for item in request.evidence:
        if locate(quote, item.text):
            message = f'"{quote}" is from {item.id} ({item.source}), not from {credited}.'
            return found.faulted("conflated_sources", message, item.id)
    if any(item.id == credited or locate(quote, item.text) for item in request.memory):
        message = f'"{quote}" is from the conversation, which is not a source.'
        return found.faulted("irrelevant_source", message)
    return found.faulted("invented_detail", f'"{quote}" is not in {credited}.', credited)


def with_details(found: Inspected, request: Request) -> Inspected:
    """Checks the arithmetic, figures and names of a claim against what it rests on."""
    claim = found.claim
    grounds = "\n".join([readable(found.cited), *(premise.text for premise in found.premises)])
    asked = "\n".join([request.question, *(m.text for m in request.memory if m.role == "user")])
    known = f"{grounds}\n{asked}"
    text = claim.text
    if claim.calculation:
        worked = work_out(claim.calculation, text, grounds, asked)
        if worked.fault:
            return found.faulted(*worked.fault)
        known += f"\n{claim.calculation}\n{worked.result and worked.result.text}"
        own = " ".join(w for w in words(text) if not _ARITHMETIC_TERMS.issuperset(terms(w)))
        if coverage(" ".join(filter(str.isalpha, own.split())), known) < 0.5:
            message = "The sum is right, but the evidence is not about what the claim says."
            found = found.faulted("irrelevant_source", message, ceiling=DOUBTFUL)
    others = [item for item in request.evidence if item not in found.cited]
    for detail in absent_details(text, known)[:_MOST_NAMED]:
        finding = _not_cited(detail, claim, others)
        if detail.certain:
            found = replace(found, ceiling=0.0, findings=(*found.findings, finding))
        else:
            found = replace(found, hints=(*found.hints, finding))
    return found if found.ceiling else found.doubted()


def with_hints(text: str, hints: Sequence[Finding]) -> str:
    """A claim as a capable verifier is shown it, so that it looks where code had doubts."""
    doubts = " ".join(hint.message for hint in hints)
    return (
        f"{text}\n(A word-for-word search reports: {doubts} Judge by meaning.)" if hints else text
    )


def _not_cited(detail: Absent, claim: Claim, others: Sequence[Evidence]) -> Finding:
    for item in others:
        if coverage(detail.text, item.text):
            lacking = absent_details(claim.text, readable([item]))
            if all(each.text != detail.text for each in lacking):
                where = f"{item.id} ({item.source})"
                message = f"{detail.text} is in {where}, not in what the claim cites."
                return Finding(
                    kind="conflated_sources", message=message, claim=claim.id, evidence=item.id
                )
    message = f"{detail.text} is not in the evidence."
    return Finding(kind="invented_detail", message=message, claim=claim.id)

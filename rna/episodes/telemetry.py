"""OpenTelemetry spans and metrics. The GenAI names are unstable, so all of them stand here.

Only the API is used: the host owns the providers. Only what is performed is reported, so a
replay emits nothing, and a resumed episode does not report its earlier calls again.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import metrics, trace

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.foundation.values import dumps

CONTENT_SWITCH = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_SUBJECTS = {
    "invoke_agent": "gen_ai.agent.name",
    "plan": "gen_ai.agent.name",
    "chat": "gen_ai.request.model",
    "execute_tool": "gen_ai.tool.name",
    "retrieval": "gen_ai.data_source.id",
}
_CONTENT = {
    "execute_tool": ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
    "retrieval": ("gen_ai.retrieval.query.text", "gen_ai.retrieval.documents"),
}

_meter = metrics.get_meter("rna")
_duration = _meter.create_histogram("gen_ai.client.operation.duration", "s")
_tokens = _meter.create_histogram("gen_ai.client.token.usage", "{token}")
_cost = _meter.create_counter("rna.cost", "USD")
_outcomes = _meter.create_counter("rna.episodes", "{episode}")


def trace_id() -> str | None:
    current = trace.get_current_span().get_span_context()
    return trace.format_trace_id(current.trace_id) if current.is_valid else None


class Span:
    """One span in progress."""

    def __init__(self, span: trace.Span, operation: str, attributes: Mapping[str, str]) -> None:
        self._span, self._operation, self._attributes = span, operation, dict(attributes)

    def called(self, data: Mapping[str, Json], request: Json, cost: Cost, seconds: float) -> None:
        """Report a leaf call from its event, which is already redacted."""
        attributes = self._attributes
        if "error" in data:
            attributes["error.type"] = data["error"]["code"]
            self._span.set_status(trace.StatusCode.ERROR)
        _duration.record(seconds, attributes)
        if cost.usd:
            _cost.add(float(cost.usd), attributes)
        if cost.tokens:
            _tokens.record(cost.input_tokens, {**attributes, "gen_ai.token.type": "input"})
            _tokens.record(cost.output_tokens, {**attributes, "gen_ai.token.type": "output"})
        if not self._span.is_recording():
            return
        result = data.get("result")
        self._span.set_attributes(attributes)
        self._priced(cost, "rna.cost.usd")
        if self._operation == "chat":
            self._span.set_attribute("gen_ai.usage.input_tokens", cost.input_tokens)
            self._span.set_attribute("gen_ai.usage.output_tokens", cost.output_tokens)
            if isinstance(result, dict) and isinstance(result.get("model"), str):
                self._span.set_attribute("gen_ai.response.model", result["model"])
        if os.environ.get(CONTENT_SWITCH, "").lower() in ("true", "span_only", "span_and_event"):
            names = _CONTENT.get(
                self._operation, ("gen_ai.input.messages", "gen_ai.output.messages")
            )
            self._span.set_attributes(dict(zip(names, map(dumps, (request, result)), strict=True)))

    def ended(self, status: str, cost: Cost, seconds: float) -> None:
        """Report an episode. Its cost has its own name, so that adding up calls counts once."""
        attributes = {**self._attributes, "rna.status": status}
        _duration.record(seconds, attributes)
        _outcomes.add(1, attributes)
        self._span.set_attributes(attributes)
        self._priced(cost, "rna.episode.cost.usd")
        if status == "failed":
            self._span.set_status(trace.StatusCode.ERROR)

    def _priced(self, cost: Cost, name: str) -> None:
        if cost.usd is not None:
            self._span.set_attribute(name, float(cost.usd))
        self._span.set_attribute("rna.cost.estimated", cost.estimated)


@contextmanager
def operation(
    operation: str, name: str, episode_id: str, address: str = "", *, quiet: bool = False
) -> Iterator[Span]:
    """``quiet`` is for work that is only being gone through again."""
    attributes = {"gen_ai.operation.name": operation}
    if operation == "chat" and ":" in name:
        attributes["gen_ai.provider.name"], _, name = name.partition(":")
    attributes[_SUBJECTS.get(operation, "rna.name")] = name
    provider = trace.get_tracer_provider()
    if quiet or isinstance(provider, trace.ProxyTracerProvider):  # a proxy: nobody traces
        yield Span(trace.INVALID_SPAN, operation, attributes)
        return
    with provider.get_tracer("rna").start_as_current_span(
        f"{operation} {name}",
        kind=trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL,
        attributes={**attributes, "rna.episode.id": episode_id, "rna.address": address},
        # An exception's message can hold content.
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        yield Span(span, operation, attributes)

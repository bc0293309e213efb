"""The command line is its own host, so it sets up OpenTelemetry from the OTEL_* variables."""

from __future__ import annotations

import os
import sys
from typing import Any

from rna.errors import InputError, import_extra

_OTLP = "opentelemetry.exporter.otlp.proto"


def _exporter(signal: str) -> Any:
    """For ``TRACES`` or ``METRICS``. With no endpoint and no exporter named, nothing is sent."""
    env = os.environ
    endpoint = env.get(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT") or env.get(
        "OTEL_EXPORTER_OTLP_ENDPOINT"
    )
    kind = env.get(f"OTEL_{signal}_EXPORTER") or ("otlp" if endpoint else "none")
    noun, module = ("Span", "trace") if signal == "TRACES" else ("Metric", "metric")
    if kind == "none" or env.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    if kind == "console":
        sdk = f"opentelemetry.sdk.{'trace' if noun == 'Span' else 'metrics'}.export"
        return getattr(import_extra(sdk, "otlp", "Tracing"), f"Console{noun}Exporter")(
            out=sys.stderr
        )
    if kind != "otlp":
        raise InputError(
            f"OTEL_{signal}_EXPORTER={kind} is not supported. Use otlp, console or none."
        )
    protocol = env.get(f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL") or env.get(
        "OTEL_EXPORTER_OTLP_PROTOCOL"
    )
    path = f"{_OTLP}.{'grpc' if protocol == 'grpc' else 'http'}.{module}_exporter"
    return getattr(import_extra(path, "otlp", "Exporting by OTLP"), f"OTLP{noun}Exporter")()


def configure() -> None:
    if not any(name.startswith("OTEL_") for name in os.environ):
        return
    from opentelemetry import metrics, trace
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = Resource.create({"service.name": "rna"})
    if spans := _exporter("TRACES"):
        provider = TracerProvider(resource=resource)
        provider.add_span_processor(BatchSpanProcessor(spans))
        trace.set_tracer_provider(provider)
    if measures := _exporter("METRICS"):
        metrics.set_meter_provider(
            MeterProvider([PeriodicExportingMetricReader(measures)], resource)
        )

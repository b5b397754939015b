"""OTLP export. The instrumentations record keys, URLs and error messages, so spans are filtered."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from opentelemetry import propagate, trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.aiokafka import AIOKafkaInstrumentor
from opentelemetry.propagators.textmap import Getter, default_getter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.sampling import (
    Decision,
    ParentBased,
    SamplingResult,
    TraceIdRatioBased,
)
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from pageline.observe.tracing import TRACEPARENT
from pageline.settings import Settings

_KEPT_ATTRIBUTES = (
    *("pageline.", "rpc.", "messaging.system", "messaging.destination.", "messaging.operation."),
    *("messaging.consumer.", "messaging.kafka.message.offset", "http.route", "http.status_code"),
    "http.response.status_code",
)
_FIRST_SPANS = ("POST /v1/jobs", "POST /v1/referrals", "intake process")


def export_traces(service: str, settings: Settings) -> None:
    provider = TracerProvider(
        ParentBased(_JobsOnly(settings.trace_share)),
        Resource.create({"service.name": f"pageline-{service}"}),
    )
    exporter = _ContentFree(f"{str(settings.otlp_endpoint).rstrip('/')}/v1/traces", timeout=3)
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=1000))
    trace.set_tracer_provider(provider)
    propagate.set_global_textmap(_ParentOnly())
    AIOKafkaInstrumentor().instrument()
    if str(settings.store).startswith("s3://"):
        from opentelemetry.instrumentation.botocore import AiobotocoreInstrumentor  # slow

        AiobotocoreInstrumentor().instrument()  # type: ignore[no-untyped-call]


class _JobsOnly(TraceIdRatioBased):
    """Only a submission starts a trace. Polls and probes would bury the jobs."""

    def should_sample(
        self, parent_context: Context | None, trace_id: int, name: str, *rest: Any, **named: Any
    ) -> SamplingResult:
        if not name.endswith(_FIRST_SPANS):
            return SamplingResult(Decision.DROP)
        return super().should_sample(parent_context, trace_id, name, *rest, **named)


class _ParentOnly(TraceContextTextMapPropagator):
    """Baggage and trace state are upstream's free text, which must not be copied onto topics."""

    def extract(
        self, carrier: Any, context: Context | None = None, getter: Getter[Any] = default_getter
    ) -> Context:
        parents = None
        with suppress(UnicodeDecodeError):  # it would be raised from the consumer's poll
            parents = getter.get(carrier, TRACEPARENT)
        return super().extract({TRACEPARENT: parents or []}, context)


class _ContentFree(OTLPSpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return super().export([_filtered(span) for span in spans])


def _filtered(span: ReadableSpan) -> ReadableSpan:
    attributes = (span.attributes or {}).items()
    return ReadableSpan(
        span.name,
        span.context,
        span.parent,
        span.resource,
        {name: value for name, value in attributes if name.startswith(_KEPT_ATTRIBUTES)},
        kind=span.kind,
        status=trace.Status(span.status.status_code),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )

"""One trace for each job. Until `exporting.export_traces` has run, all of this does nothing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

TRACEPARENT = "traceparent"

_tracer = trace.get_tracer("pageline")
_w3c = TraceContextTextMapPropagator()


class _Record(Protocol):
    topic: str
    headers: Sequence[tuple[str, bytes]]


def is_on() -> bool:
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def span(name: str) -> AbstractContextManager[object]:
    return _tracer.start_as_current_span(name) if is_on() else nullcontext()


def processing(record: _Record) -> AbstractContextManager[object]:
    """The aiokafka instrumentation ends its own span before a record is handled."""
    if not is_on():
        return nullcontext()
    return _tracer.start_as_current_span(
        f"{record.topic} process", _parent(record.headers), trace.SpanKind.CONSUMER
    )


@contextmanager
def continuing(traceparent: str | None) -> Iterator[None]:
    """Carry on a trace from its stored parent."""
    token = context.attach(_w3c.extract({TRACEPARENT: traceparent})) if traceparent else None
    try:
        yield
    finally:
        if token:
            context.detach(token)


def label(**ids: str | int) -> None:
    trace.get_current_span().set_attributes({f"pageline.{name}": ids[name] for name in ids})


def mark_failed(reason: str) -> None:
    label(reason=reason)
    trace.get_current_span().set_status(trace.StatusCode.ERROR)


def current_traceparent() -> str | None:
    carrier: dict[str, str] = {}
    _w3c.inject(carrier)
    return carrier.get(TRACEPARENT)


def _parent(headers: Iterable[tuple[str, bytes | None]]) -> context.Context:
    value = dict(headers).get(TRACEPARENT) or b""
    return _w3c.extract({TRACEPARENT: value.decode("latin-1")})

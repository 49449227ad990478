"""OpenTelemetry spans, made from the record. Only bot/serve/periodic.py imports this, and only if it is on.

A request outlives any process, so its spans are not held open. They get ids that follow from the record,
and are sent when their event is chained: the wait last, with the decision.
"""

import hashlib
import os
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from handraise.bot.audit.forwarding import follow
from handraise.bot.audit.lines import Entry
from handraise.bot.commands.handler import Commands
from handraise.connectors.base import DeliveryError
from handraise.model.case import OWN_AGENT, Case
from handraise.model.event import Event, read_event
from handraise.store.audit import recorded
from handraise.store.audit.record import read_head, unsealed_count
from handraise.store.requests.lookup import find_case, find_timeline

_NAME = "OpenTelemetry collector"  # no connector's name has a space
_OLDEST_SECONDS = 86400
_SPANS = {
    "delivered": "delivery",
    "delivery_failed": "delivery",
    "escalated": "escalation",
    "decided": "decision",
}


class _Ids(IdGenerator):
    """Gives those of the request and the span in hand, so that a span sent twice is the same span."""

    request = span = ""

    def generate_trace_id(self) -> int:
        return int.from_bytes(hashlib.sha256(self.request.encode()).digest()[:16])

    def generate_span_id(self) -> int:
        return int.from_bytes(hashlib.sha256(f"{self.request} {self.span}".encode()).digest()[:8])


@cache
def _exporter() -> SpanExporter:
    protocols = (os.environ.get(f"OTEL_EXPORTER_OTLP_{each}PROTOCOL") for each in ("TRACES_", ""))
    if next(filter(None, protocols), "") == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        return over_grpc.OTLPSpanExporter()
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

    return over_http.OTLPSpanExporter()


@cache
def _resource() -> Resource:
    given = Resource.create()
    is_named = not str(given.attributes["service.name"]).startswith("unknown_service")
    return given if is_named else given.merge(Resource({"service.name": "handraise"}))


def export_traces(commands: Commands) -> None:
    if not recorded.read_place(commands.store, _NAME):  # What was sealed before is of no use as a trace.
        sealed = read_head(commands.store).seq - unsealed_count(commands.store)
        recorded.write_place(commands.store, _NAME, max(sealed, 0))
    follow(commands, _NAME, partial(_export, commands))


def _export(commands: Commands, entries: list[Entry]) -> None:
    ids, spans = _Ids(), list[Span]()
    provider = TracerProvider(resource=_resource(), id_generator=ids, shutdown_on_exit=False)
    for entry in entries:
        event = read_event(entry.event)
        if event and event.request and event.type in _SPANS and event.at > commands.clock() - _OLDEST_SECONDS:
            case = find_case(commands.store, event.request)
            if case is not None and case.agent != OWN_AGENT:
                ids.request, began_at = case.id, _began_at(commands, event)
                spans += _spans(provider, ids, case, event, entry.hash, began_at)
    # One that the sampler drops is not readable.
    sampled = [each for each in spans if isinstance(each, ReadableSpan)]
    if sampled and _exporter().export(sampled) != SpanExportResult.SUCCESS:
        raise DeliveryError("the collector took no spans; check the OTEL_ variables", retryable=True)


def _began_at(commands: Commands, event: Event) -> float:
    """A delivery begins with the step that owes it. The others take no time."""
    timeline = find_timeline(commands.store, event.request or "") if _SPANS[event.type] == "delivery" else []
    owing = (each.at for each in timeline if each.type in ("asked", "step_started") and each.at <= event.at)
    return max(owing, default=event.at)


def _spans(
    provider: TracerProvider, ids: _Ids, case: Case, event: Event, hash: str, began_at: float
) -> Iterator[Span]:
    """They hold names from the config, and the action. Nothing else that an agent or a person wrote."""
    tracer, request = provider.get_tracer("handraise"), case.request

    def start(name: str, key: str, parent: Context, at: float, kind: SpanKind, **facts: Any) -> Span:
        ids.span = key
        facts |= {"request.id": case.id, "agent": case.agent, "action": request.action, "rule": case.rule}
        attributes = {f"handraise.{name}": value for name, value in facts.items() if value is not None}
        return tracer.start_span(f"handraise.{name}", parent, kind, attributes, start_time=int(at * 1e9))

    agents = TraceContextTextMapPropagator().extract({"traceparent": request.traceparent or ""}, Context())
    status = event.detail.get("status") if event.type == "decided" else None
    wait = start("wait", "", agents, case.created_at, SpanKind.SERVER, risk=request.risk, status=status)
    within, facts = set_span_in_context(wait, Context()), {"via": event.via, "by": event.by, "status": status}
    step = start(_SPANS[event.type], hash, within, began_at, SpanKind.INTERNAL, **facts)
    if event.type == "delivery_failed":
        step.set_status(StatusCode.ERROR)
    for span in (step, wait) if event.type == "decided" else (step,):
        span.end(int(event.at * 1e9))
        yield span

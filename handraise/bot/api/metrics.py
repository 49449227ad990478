"""GET /metrics. All of it comes from Redis, so it is right whichever process is asked."""

import hmac
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from handraise.bot.commands.handler import Commands
from handraise.bot.http.context import bearer, context_of
from handraise.model.case import OPEN
from handraise.store.audit.record import read_head, unsealed_count
from handraise.store.coordination.stops import read_stops
from handraise.store.delivery import outbox
from handraise.store.metrics import BOUNDS, read_levels, read_totals
from handraise.store.requests import cases
from handraise.store.store import Store
from handraise.util.problem import Problem

router = APIRouter()

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """For Prometheus. It takes the config's `metrics_token`, unless the config has `metrics_open: true`."""
    context, given = context_of(request), bearer(request).encode()
    config = context.commands.setup.config
    tokens = [each.get_secret_value().encode() for each in config.metrics_token]
    if not config.metrics_open and not any(hmac.compare_digest(given, token) for token in tokens):
        detail = "Set metrics_token in the config, and send it as `Authorization: Bearer TOKEN`."
        raise Problem(401, "unauthorized", detail)
    registry = CollectorRegistry()
    registry.register(_FromRedis(context.commands))
    text = await context.for_agents(generate_latest, registry)
    return Response(text, headers={"Cache-Control": "no-store"}, media_type=_CONTENT_TYPE)


class _FromRedis(Collector):
    def __init__(self, commands: Commands) -> None:
        self._commands = commands

    def collect(self) -> Iterable[Metric]:
        commands = self._commands
        store, now, connectors = commands.store, commands.clock(), list(commands.setup.connectors)
        stale = commands.current.error is not None
        return [
            *_queue(store, now),
            *_levels(store, connectors, now),
            _gauge("config_rejected", "1 while this process has refused the config file on disk.", stale),
            *_totals(store, connectors),
        ]


def _queue(store: Store, now: float) -> Iterator[Metric]:
    counts = {status: cases.count(store, f"status:{status}") for status in OPEN}
    yield _gauges("open_requests", "Requests that wait for a person.", "status", counts)
    oldest = cases.oldest_open(store)
    age = now - oldest.created_at if oldest else 0
    yield _gauge("oldest_open_request_age_seconds", "How long the oldest has waited.", age)
    yield _gauge("stop_switches", "Stop switches that are on.", len(read_stops(store)))


def _levels(store: Store, connectors: list[str], now: float) -> Iterator[Metric]:
    backlogs = {name: outbox.backlog(store, name) for name in connectors}
    yield _gauges("delivery_backlog", "Cards and edits that are owed.", "connector", backlogs)
    levels, head = read_levels(store, now), read_head(store)
    waited = now - (levels.unsent_since or now)
    yield _gauge("oldest_unsent_card_age_seconds", "How long a first card has been owed.", waited)
    yield _gauge("failing_deliveries", "Copies whose latest try failed.", outbox.failure_count(store))
    late = now - (levels.overdue_since or now)
    yield _gauge("timer_lag_seconds", "How far the most overdue deadline is past.", late)
    yield _gauge("audit_unchained_events", "Events that wait to be chained.", levels.unchained)
    yield _gauge("audit_unsealed_events", "Chained events that wait for a seal.", unsealed_count(store))
    waited = now - (head.unsealed_since or now)
    yield _gauge("audit_unsealed_age_seconds", "How long the oldest of those has waited.", waited)
    yield _gauge("stored_requests", "Requests in Redis, open or closed.", cases.count(store, "all"))
    yield _gauge("redis_used_bytes", "Memory that Redis uses.", levels.used_bytes)
    yield _gauge("redis_max_bytes", "Its maxmemory, or 0.", levels.most_bytes)


def _totals(store: Store, connectors: list[str]) -> Iterator[Metric]:
    totals = read_totals(store)
    # A series that starts at zero lets increase() see its first failure.
    totals["delivery_failures"].update({(name, "send"): 0 for name in connectors})
    for name, labels, text in (
        ("events", ["type"], "Events on record."),
        ("decisions", ["status", "via"], "Requests closed."),
        ("delivery_failures", ["connector", "call"], "Failed deliveries, once for each new cause."),
    ):
        family = CounterMetricFamily(f"handraise_{name}", text, labels=labels)
        for values, amount in sorted(totals[name].items()):
            family.add_metric(values, amount)
        yield family
    yield _histogram("decision", "From asking to a person's decision.", "rule", totals["decision"])
    yield _histogram(
        "delivery_lag", "From a card being owed to its posting.", "connector", totals["delivery_lag"]
    )


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"handraise_{name}", text, max(value, 0))


def _gauges(name: str, text: str, label: str, values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"handraise_{name}", text, labels=[label])
    for each, value in values.items():
        family.add_metric([each], value)
    return family


def _histogram(name: str, text: str, label: str, totals: Counter[tuple[str, ...]]) -> Metric:
    family = HistogramMetricFamily(f"handraise_{name}_seconds", text, labels=[label])
    for each in sorted({labels[0] for labels in totals}):
        counts = accumulate(totals[each, str(bound)] for bound in BOUNDS[name])
        buckets = list(zip(map(floatToGoString, BOUNDS[name]), counts, strict=True))
        family.add_metric([each], buckets, totals[each, "sum"])
    return family

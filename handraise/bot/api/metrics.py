"""GET /metrics. All of it comes from Redis, so it is right whichever process is asked."""

import hmac
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from handraise.bot.audit.chain import UNSEALED, read_head
from handraise.bot.audit.measures import BOUNDS, read_totals
from handraise.bot.bot import Bot
from handraise.bot.desk.stop_switch import stops
from handraise.bot.http.context import bearer, context_of
from handraise.core.case import OPEN
from handraise.core.problem import Problem
from handraise.store import keys, outbox
from handraise.store.cases import read_cases

router = APIRouter()

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """For Prometheus. It takes the config's `metrics_token`, where that is set."""
    context, given = context_of(request), bearer(request).encode()
    tokens = [each.get_secret_value().encode() for each in context.bot.setup.config.metrics_token]
    if tokens and not any(hmac.compare_digest(given, token) for token in tokens):
        raise Problem(
            401, "unauthorized", "Send the config's metrics_token as `Authorization: Bearer TOKEN`."
        )
    registry = CollectorRegistry()
    registry.register(_FromRedis(context.bot))
    text = await context.for_agents(generate_latest, registry)
    return Response(text, headers={"Cache-Control": "no-store"}, media_type=_CONTENT_TYPE)


class _FromRedis(Collector):
    def __init__(self, bot: Bot) -> None:
        self._bot = bot

    def collect(self) -> Iterable[Metric]:
        now = self._bot.clock()
        return [
            *_queue(self._bot, now),
            *_delivery(self._bot, now),
            *_upkeep(self._bot, now),
            *_totals(self._bot),
        ]


def _queue(bot: Bot, now: float) -> Iterator[Metric]:
    redis = bot.redis
    counts = {status: redis.zcard(keys.index(f"status:{status}")) for status in OPEN}
    yield _gauges("open_requests", "Requests that wait for a person.", "status", counts)
    oldest = read_cases(redis, redis.zrange(keys.index("open"), 0, 0))
    age = now - oldest[0].created_at if oldest else 0
    yield _gauge("oldest_open_request_age_seconds", "How long the oldest has waited.", age)
    yield _gauge("stop_switches", "Stop switches that are on.", len(stops(bot)))


def _delivery(bot: Bot, now: float) -> Iterator[Metric]:
    backlogs = {name: outbox.backlog(bot.redis, name) for name in bot.setup.connectors}
    yield _gauges("delivery_backlog", "Cards and edits that are owed.", "connector", backlogs)
    waited = _since_first(bot, outbox.UNSENT, now)
    yield _gauge("oldest_unsent_card_age_seconds", "How long a first card has been owed.", waited)
    yield _gauge("failing_deliveries", "Copies whose latest try failed.", bot.redis.zcard(outbox.FAILED))


def _upkeep(bot: Bot, now: float) -> Iterator[Metric]:
    redis, head = bot.redis, read_head(bot.redis)
    late = _since_first(bot, keys.DEADLINES, now)
    yield _gauge("timer_lag_seconds", "How far the most overdue deadline is past.", late)
    yield _gauge("audit_unchained_events", "Events that wait to be chained.", redis.xlen(keys.EVENTS))
    yield _gauge("audit_unsealed_events", "Chained events that wait for a seal.", redis.llen(UNSEALED))
    waited = now - (head.unsealed_since or now)
    yield _gauge("audit_unsealed_age_seconds", "How long the oldest of those has waited.", waited)
    yield _gauge("stored_requests", "Requests in Redis, open or closed.", redis.zcard(keys.index("all")))
    memory = redis.info("memory")
    yield _gauge("redis_used_bytes", "Memory that Redis uses.", memory["used_memory"])
    yield _gauge("redis_max_bytes", "Its maxmemory, or 0.", memory.get("maxmemory", 0))
    stale = bot.config_error is not None
    yield _gauge("config_rejected", "1 while this process has refused the config file on disk.", stale)


def _totals(bot: Bot) -> Iterator[Metric]:
    totals = read_totals(bot.redis)
    # A series that starts at zero lets increase() see its first failure.
    totals["delivery_failures"].update({(name, "send"): 0 for name in bot.setup.connectors})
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


def _since_first(bot: Bot, key: str, now: float) -> float:
    # A score of zero means "at once", not 1970.
    first: Sequence[tuple[str, float]] = bot.redis.zrangebyscore(key, "(0", now, 0, 1, withscores=True)
    return now - first[0][1] if first else 0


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

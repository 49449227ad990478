"""The service's recurring work, each piece in a thread of its own so that a slow one delays no other."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from weakref import WeakKeyDictionary

from handraise.bot import audit
from handraise.bot.audit import retention
from handraise.bot.audit.forwarding import forward_record
from handraise.bot.audit.history.recording import note_setup
from handraise.bot.commands import timers
from handraise.bot.commands.alerts import report_sources
from handraise.bot.commands.handler import Commands
from handraise.bot.config.includes import keep_copies
from handraise.bot.directory.roster import refresh_roster
from handraise.bot.enrollment.tokens import tend_tokens
from handraise.bot.learning.proposals import propose_rules
from handraise.store.delivery import outbox
from handraise.store.health import rewrite_log_once
from handraise.store.redis.connection import StoreError
from handraise.util.distribution import how_to_add
from handraise.util.problem import Problem

PeriodicJob = Callable[[Commands], None]

_last_time: WeakKeyDictionary[Commands, float] = WeakKeyDictionary()

log = logging.getLogger("handraise.periodic")


def _chain_events(commands: Commands) -> None:
    audit.chain_events(commands.store, commands.clock())


def _archive_closed(commands: Commands) -> None:
    retention.archive_closed(commands.store, commands.setup, commands.clock())


def rewrite_log(commands: Commands) -> None:
    if commands.setup.config.redis is not None:  # the private one is repaired before it starts
        rewrite_log_once(commands.store)


def _follow_clock(commands: Commands) -> None:
    before, now = _last_time.get(commands, commands.opened_at), commands.clock()
    if now < before - 2:
        log.warning("The clock went back by %.0f s", before - now)
        outbox.bring_forward(commands.store, commands.setup.connectors, now, before - now)
    _last_time[commands] = now


def _keep_includes(commands: Commands) -> None:
    keep_copies(commands.setup.data_dir, commands.setup.loaded.includes)


@cache
def _is_traced() -> bool:
    """By OpenTelemetry's own variables."""
    exporters = os.environ.get("OTEL_TRACES_EXPORTER", "").strip()
    endpoints = (os.environ.get(f"OTEL_EXPORTER_OTLP_{each}ENDPOINT") for each in ("", "TRACES_"))
    is_wanted = "otlp" in exporters if exporters else any(endpoints)
    if not is_wanted or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    if find_spec("opentelemetry") and find_spec("opentelemetry.exporter"):
        return True
    log.error("OTEL_ variables ask for traces, and none are sent. %s", how_to_add("otel"))
    return False


def _export_traces(commands: Commands) -> None:
    if _is_traced():
        from handraise.bot.audit.traces import export_traces

        export_traces(commands)


def read_directories(commands: Commands) -> None:
    refresh_roster(commands.store, commands.setup, commands.clock())


# Each with the seconds between runs. Each must be safe to run in several processes at once.
PERIODIC_JOBS: list[tuple[PeriodicJob, float]] = [
    (audit.notice_rollback, 0.5),
    (note_setup, 0.5),
    (_follow_clock, 0.5),
    (timers.fire_deadlines, 0.1),
    (timers.fall_back, 1),
    (timers.recheck, 1),
    (timers.release_withheld, 0.5),
    (report_sources, 1),
    (_keep_includes, 2),
    (propose_rules, 5),
    (tend_tokens, 2),
    (rewrite_log, 1),
    (_chain_events, 0.5),
    (audit.seal_events, 5),
    (forward_record, 1),
    (_export_traces, 2),
    (_archive_closed, 10),
    (retention.expire_screenshots, 30),
]


def repeat(commands: Commands, job: PeriodicJob, seconds: float, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            job(commands)
        except (StoreError, OSError, Problem) as error:
            if not stop.is_set():
                log.warning("%s waits for the store: %s", job.__name__, error)
            stop.wait(0.5)
        except Exception:
            log.exception("%s failed", job.__name__)
            stop.wait(1)
        stop.wait(seconds)


def run_periodic_jobs(commands: Commands, stop: threading.Event) -> None:
    threads = [
        threading.Thread(target=repeat, args=(commands, job, seconds, stop), name=job.__name__, daemon=True)
        for job, seconds in PERIODIC_JOBS
    ]
    for thread in threads:
        thread.start()
    stop.wait()
    for thread in threads:
        thread.join(10)
    # So that a restore is noticed even if it undoes only the last moment.
    with suppress(StoreError, OSError, Problem):
        _chain_events(commands)
        audit.notice_rollback(commands)

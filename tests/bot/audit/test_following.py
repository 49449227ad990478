import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as otlp_grpc
from opentelemetry.sdk.trace import TracerProvider

from handraise import Client, Request
from handraise.bot.audit import chain_events, seal_events, traces
from handraise.bot.audit.forwarding import forward_record
from handraise.bot.audit.lines import segment_name
from handraise.bot.config.faults import ConfigError
from handraise.bot.config.reader import load_config
from handraise.bot.serve import periodic
from handraise.store.audit.record import read_head
from handraise.store.requests.lookup import all_cases
from tests.cli.running import handraise
from tests.commands import approved, still_commands
from tests.fakes.server import Server
from tests.fakes.waiting import eventually
from tests.fakes.webhook import FakeReceiver

PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def fill(commands, segments=3):
    for number in range(segments + 1):
        approved(commands)
        chain_events(commands.store, commands.clock())
        if number < segments:
            seal_events(commands, at_once=True)
    return read_head(commands.store).seq


def test_tail_gives_every_entry_from_any_place_and_names_a_gap(world):
    commands = still_commands(world)
    last = fill(commands)

    def tail(after):
        run = handraise("audit", "tail", "--after", after, "-c", world.config_path)
        return [json.loads(line)["seq"] for line in run.out.splitlines()], run.err

    for after in range(last + 1):
        assert tail(after) == (list(range(after + 1, last + 1)), "")
    assert f"it ends at {last}" in tail(last + 1)[1]
    commands.store.files.delete(segment_name(2))
    each = last // 4
    assert tail(0)[0] == list(range(1, each + 1)) and f"Entry {each + 1} is missing" in tail(0)[1]
    assert tail(2 * each)[0] == list(range(2 * each + 1, last + 1))


def test_the_route_and_follow_keep_up_while_segments_are_sealed(world):
    world.start()
    command = [sys.executable, "-m", "handraise", "audit", "tail", "--follow", "-c", world.config_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            followed = [json.loads(process.stdout.readline())]
            last = fill(world.commands)
            followed += [json.loads(process.stdout.readline()) for _ in range(last - 1)]
        finally:
            process.kill()
    paged, place = [], {"after": 0, "limit": 3}
    while (page := world.call("GET", "/v1/audit", "audra", params=place).json())["items"]:
        paged += page["items"]
        place |= {"after": page["next"], "hash": paged[-1]["hash"]}
    assert paged[:last] == followed and [each["seq"] for each in followed] == list(range(1, last + 1))
    assert world.call("GET", "/v1/audit", "audra", params=place | {"hash": "0" * 64}).status_code == 409


def test_a_webhook_takes_the_whole_record_through_an_outage(world):
    with FakeReceiver() as siem:
        settings = siem.settings() | {"type": "webhook", "record": True, "headers": {"X-Key": "k1"}}
        commands = still_commands(world, connectors={"siem": settings})
        fill(commands, 1)
        for _ in range(3):
            siem.fail("5xx", on="hook")
            forward_record(commands)
            world.clock.offset += 400
        assert "not reaching siem" in next(
            each.request.title for each in all_cases(commands.store) if each.own_rule
        )
        forward_record(commands)
        last = fill(commands, 1)
        forward_record(still_commands(world))
        assert [each.data["seq"] for each in siem.accepted] == list(range(1, last + 1))
        assert siem.accepted[0].type == "record.asked" and siem.headers["x-key"] == "k1"
    for headers in ({"Webhook-Id": "x"}, {"X Key": "x"}, {"X-Key": "a\r\nB: c"}):
        world.write(connectors={"siem": settings | {"headers": headers}})
        with pytest.raises(ConfigError, match="headers"):
            load_config(world.config_path)


class Collector(Server, otlp_grpc.TraceServiceServicer):
    """Reads what it gets with OTLP's own models."""

    def __init__(self):
        self.batches, self.is_down = [], False
        super().__init__([web.post("/v1/traces", self._receive)], 0)

    async def _receive(self, request):
        if not self.is_down:
            self.batches.append(otlp.ExportTraceServiceRequest.FromString(await request.read()))
        return web.Response(status=400 if self.is_down else 200, content_type="application/x-protobuf")

    def Export(self, request, context):
        self.batches.append(request)
        return otlp.ExportTraceServiceResponse()

    @property
    def spans(self):
        scopes = (
            scope for batch in self.batches for each in batch.resource_spans for scope in each.scope_spans
        )
        return {span.span_id: span for scope in scopes for span in scope.spans}.values()


@pytest.fixture
def collector(monkeypatch, world):
    with Collector() as made:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", made.url)
        for cached in (caches := (periodic._is_traced, traces._exporter)):
            cached.cache_clear()
        yield made
        world.stop()
        for cached in caches:
            cached.cache_clear()


def test_the_wait_its_delivery_and_its_decision_join_the_agents_trace(world, collector):
    with FakeReceiver() as hook:
        rule = {"name": "r", "steps": [{"to": ["finance"], "via": ["webhook"]}]}
        world.start(connectors={"webhook": hook.settings()}, rules=[rule])
        tracer = TracerProvider().get_tracer("agent")
        with Client(world.url, "order-bot-token") as client, tracer.start_as_current_span("run") as run:
            ticket = client.submit(Request("refund", "TITLE?", args={"order": "ARGUMENT"}))
        eventually(lambda: world.events(ticket, "delivered"))
        world.clock.offset += 90
        world.decide(ticket, feedback="FEEDBACK")
        eventually(lambda: world.run_periodic_jobs() or len(collector.spans) == 3)
        world.stop()
    spans, agents = {each.name: each for each in collector.spans}, run.get_span_context()
    wait = spans.pop("handraise.wait")
    assert {int.from_bytes(each.trace_id) for each in collector.spans} == {agents.trace_id}
    assert int.from_bytes(wait.parent_span_id) == agents.span_id
    assert {name: each.parent_span_id for name, each in spans.items()} == dict.fromkeys(
        ["handraise.delivery", "handraise.decision"], wait.span_id
    )
    assert 90 <= (wait.end_time_unix_nano - wait.start_time_unix_nano) / 1e9 < 300
    text = str(collector.batches)
    assert '"approved"' in text and '"handraise"' in text
    assert not any(each in text for each in ("TITLE", "ARGUMENT", "FEEDBACK"))


def test_spans_outlast_an_outage_and_follow_the_agents_sampling(world, collector):
    commands, collector.is_down = still_commands(world), True
    for traceparent in (PARENT, PARENT[:-1] + "0", "nonsense"):
        approved(commands, traceparent=traceparent)
    chain_events(commands.store, world.clock())
    traces.export_traces(commands)
    collector.is_down = False
    world.clock.offset += 5
    traces.export_traces(commands)
    waits = [each for each in collector.spans if each.name == "handraise.wait"]
    assert [each.parent_span_id.hex() for each in waits] == ["b7ad6b7169203331", ""]


def test_it_speaks_grpc_and_takes_the_header(world, collector, monkeypatch):
    server = grpc.server(ThreadPoolExecutor(1))
    otlp_grpc.add_TraceServiceServicer_to_server(collector, server)
    monkeypatch.setenv(
        "OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    )
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    server.start()
    world.start(rules=[{"name": "r", "autonomy": "allow"}])
    world.call("POST", "/v1/requests", body={"action": "a", "title": "?"}, headers={"traceparent": PARENT})
    eventually(lambda: world.run_periodic_jobs() or len(collector.spans) == 2)
    traces._exporter().shutdown()
    server.stop(0).wait()
    assert {each.trace_id.hex() for each in collector.spans} == {PARENT[3:35]}


def test_opentelemetry_is_not_imported_unless_it_is_configured():
    program = """
import sys, handraise.cli.agent.hook
from handraise.agent_runtime.protocol.tracing import current_traceparent
print(current_traceparent(), "opentelemetry" in sys.modules)
from handraise.util.imports import import_without
import_without("redis", "opentelemetry")
from handraise.bot.serve import periodic
periodic._export_traces(None)
print("opentelemetry.sdk" in sys.modules)
import handraise.bot.audit.traces
"""
    out = subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"TRACEPARENT": PARENT})
    assert out.decode().split() == [PARENT, "False", "False"]

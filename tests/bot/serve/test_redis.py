"""Which Redis `serve` takes, and what a crash leaves in its log."""

import subprocess
import sys
from contextlib import closing, contextmanager, suppress

import psutil
import pytest

from handraise.bot.audit import chain_events, notice_rollback, verify_store
from handraise.bot.serve import periodic
from handraise.store.coordination.stops import read_stops
from handraise.store.health import info, weaknesses
from handraise.store.redis import keys
from handraise.store.redis.connection import StoreError
from handraise.store.redis.private_server import repair_log, server_command
from tests.cli.running import handraise
from tests.commands import ask, decide, still_commands
from tests.fakes.waiting import eventually
from tests.fakes.webhook import FakeReceiver
from tests.redis_server import RedisServer, free_port

pytestmark = pytest.mark.usefixtures("each_server")

NO_CONFIG = ["--rename-command", "CONFIG", ""]


@contextmanager
def outside(world, *options, durable=True, refuses=()):
    server = RedisServer(world.folder / "outside", durable=durable, options=options)
    try:
        server.client().execute_command("ACL", "SETUSER", "default", *refuses)
        still_commands(world, redis=server.url, redis_accept_loss=None)
        yield server
    finally:
        world.stop()
        server.kill()


@pytest.mark.parametrize(
    ("options", "refuses", "durable", "weights", "words"),
    [
        ([], [], True, [], ""),
        ([], [], False, ["fatal"], "add restart to `redis_accept_loss`"),
        (["--maxmemory-policy", "volatile-lru"], [], True, ["fatal"], "add eviction to"),
        (["--appendfsync", "everysec"], [], True, ["fault"], "add power_cut to"),
        ([], ["-info"], True, [], ""),
        (NO_CONFIG, [], True, ["unknown"], "appendfsync always"),
        ([*NO_CONFIG, "--maxmemory-policy", "allkeys-lru"], [], False, ["fatal", "fatal"], "evict"),
        (NO_CONFIG, ["-info"], True, ["unknown"] * 3, "its provider"),
        ([], ["-eval"], True, ["unfit"], "scripts"),
        (
            ["--cluster-enabled", "yes", "--cluster-port", "{port}"],
            ["-info"],
            True,
            ["unfit"],
            "cluster mode",
        ),
    ],
)
def test_an_outside_redis_is_judged_by_what_it_will_say(world, options, refuses, durable, weights, words):
    with outside(
        world, *(each.format(port=free_port()) for each in options), durable=durable, refuses=refuses
    ):
        found = weaknesses(world.commands.store)
        assert [each.weight for each in found] == weights and words in str(found)
        left = weaknesses(world.commands.store, ["eviction", "restart"])
        assert [each.weight for each in left] == [each for each in weights if each == "unfit"]


def test_a_working_cluster_is_refused_too(world):
    with outside(world, "--cluster-enabled", "yes", "--cluster-port", str(free_port())) as server:
        server.client().execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        eventually(lambda: "ok" in str(server.client().execute_command("CLUSTER", "INFO")))
        for database in ("", "/1"):
            world.write(redis=server.url + database)
            run = handraise("doctor", "--config", world.config_path)
            assert run.code == 1 and "cluster mode" in run.out


def test_serve_refuses_a_redis_that_keeps_nothing(world):
    world.write(redis_accept_loss=None)
    command = [sys.executable, "-m", "handraise", "serve", "--config", world.config_path, "--port", "0"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert run.returncode == 1 and "appendonly yes" in run.stderr and "Traceback" not in run.stderr


def test_all_of_it_works_where_info_and_config_are_refused(world):
    with outside(world, *NO_CONFIG, refuses=["-@dangerous"]), closing(FakeReceiver()) as receiver:
        rules = [{"name": "default", "steps": [{"to": ["finance"], "via": ["webhook"]}]}]
        world.write(connectors={"webhook": receiver.settings()}, rules=rules, metrics_open=True)
        world.serve()
        request = world.submit()
        receiver.expect_card()
        assert world.decide(request).status_code == world.call("GET", "/metrics").status_code == 200
        run = handraise("doctor", "--config", world.config_path)
        assert run.code == 0, run.out


@contextmanager
def private(commands):
    repair_log(commands.setup.data_dir)
    server = subprocess.Popen(server_command(commands.setup.data_dir))

    def answers():
        assert server.poll() is None, "Redis did not start"
        return is_up(commands.store)

    try:
        eventually(answers)
        yield
    finally:
        server.kill()
        server.wait()


def is_up(store):
    with suppress(StoreError):
        return store.ping()


def tear(folder, ending):
    """Inside the last commit, after the case was written and before its events were."""
    (log,) = folder.glob("appendonlydir/*.incr.aof")
    data = log.read_bytes()
    log.write_bytes(torn := data[: data.index(b"XADD", data.rindex(b"MULTI")) + 10] + ending)
    return torn


def rewrite(store):
    store.redis.bgrewriteaof()
    busy = ("aof_rewrite_in_progress", "aof_rewrite_scheduled")
    eventually(lambda: not any(map(info(store, "persistence").get, busy)))


def test_a_restart_after_a_rewrite_of_the_log_loses_nothing(world):
    world.write(redis=None)
    world.serve("--only", "api,timers")
    request = world.submit()
    rewrite(world.commands.store)
    world.stop()
    world.serve("--only", "api")
    assert world.read(request)["status"] == "pending" and read_stops(world.commands.store) == {}
    assert not list(world.commands.setup.data_dir.glob("redis/*.torn-*"))


def test_a_store_that_has_lost_its_snapshot_is_noticed(world):
    commands = still_commands(world, redis=None)

    def work():
        case = ask(commands)
        chain_events(commands.store, commands.clock())
        notice_rollback(commands)
        return case

    with private(commands):
        first = work()
        rewrite(commands.store)
        work()
        assert read_stops(commands.store) == {}
    (base,) = commands.setup.data_dir.glob("redis/appendonlydir/*.base.rdb")
    snapshot = base.read_bytes()
    base.write_bytes(b"")
    with private(commands):
        notice_rollback(commands)
        assert list(read_stops(commands.store)) == ["*"] and world.case(first) is None
    base.write_bytes(snapshot)  # as the changelog says to
    with private(commands):
        assert world.case(first).status == "pending"
        assert verify_store(commands.store, commands.setup.keyring).faults == []


@pytest.mark.parametrize("ending", [b"", bytes(4096)], ids=["cut", "zero-filled"])
def test_a_torn_commit_is_absent_for_good(world, ending):
    commands = still_commands(world, redis=None)
    with private(commands):
        ask(commands)
        rewrite(commands.store)
        decide(commands, case := ask(commands))
    torn = tear(commands.setup.data_dir / "redis", ending)
    for _ in range(2):
        with private(commands):
            assert world.case(case).status == "pending"
            ask(commands)
            assert verify_store(commands.store, commands.setup.keyring).faults == []
    assert [each.read_bytes() for each in commands.setup.data_dir.glob("redis/*.torn-*")] == [torn]


def test_damage_before_later_commits_is_not_cut_away(world):
    commands = still_commands(world, redis=None)
    with private(commands):
        decide(commands, ask(commands))
    (log,) = commands.setup.data_dir.glob("redis/appendonlydir/*.incr.aof")
    log.write_bytes(damaged := log.read_bytes().replace(b"$4\r\nXADD", bytes(8), 1))
    repair_log(commands.setup.data_dir)
    assert log.read_bytes() == damaged


def test_a_torn_commit_in_an_outside_redis_is_absent_for_good_too(world):
    with outside(world) as server:
        commands = world.commands
        decide(commands, case := ask(commands))
        server.kill()
        tear(world.folder / "outside", b"")
        for _ in range(2):
            server.start()
            eventually(lambda: is_up(commands.store))
            assert commands.store.redis.zrange(keys.index("open"), 0, 0) == [case.id]
            assert world.case(case).status == "pending"
            periodic.rewrite_log(commands)
            eventually(lambda: not info(commands.store, "persistence")["aof_rewrite_in_progress"])
            ask(commands)
            server.kill()


def test_a_second_serve_takes_over_the_redis_and_keeps_its_folder(world):
    world.write(redis=None)
    first = world.serve("--only", "timers,api")
    second = world.serve("--only", "api", port=(port := free_port()))
    (api,) = psutil.Process(second.pid).children()
    request = world.submit()
    world.write(data_dir="elsewhere")
    first.terminate()
    first.wait(60)
    api.kill()
    eventually(lambda: world.is_ready(port), timeout=90)
    assert world.call("GET", f"http://127.0.0.1:{port}/v1/requests/{request['id']}").status_code == 200


def test_a_part_restarts_while_no_file_can_be_written(world):
    world.write()
    serve = psutil.Process(world.serve("--only", "api", stderr=subprocess.DEVNULL).pid)
    serve.rlimit(psutil.RLIMIT_FSIZE, (0, 0))
    (api,) = serve.children()
    api.kill()
    eventually(lambda: serve.children() not in ([], [api]) and world.is_ready(), timeout=90)
    assert world.call("POST", "/v1/requests", body={"action": "a", "title": "t"}).status_code == 201

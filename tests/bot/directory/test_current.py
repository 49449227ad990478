"""Which config is in force, and when."""

import errno
import signal
import time

from handraise.bot.directory import current
from handraise.bot.directory.current import Current
from tests.fakes.waiting import eventually
from tests.world import BASE


def test_half_of_a_save_never_takes_force(world, monkeypatch):
    world.write(rules=None)
    half = world.config_path.read_text() + "rules:\n- name: new\n  steps: [{to: [finance]}]\n"
    world.write(rules=BASE["rules"])
    world.attach()
    monkeypatch.setattr(current, "_SETTLE_SECONDS", 60)
    world.config_path.write_text(half)
    time.sleep(0.8)  # three looks
    assert world.commands.setup.config.rules[0].name == "default"
    monkeypatch.undo()
    world.config_path.write_text(half + "  approvals: 2\n")
    eventually(lambda: world.commands.setup.config.rules[0].name == "new")
    assert world.commands.setup.config.rules[0].approvals == 2


def test_a_reload_that_failed_is_tried_again(world, monkeypatch):
    def no_descriptors(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    world.write()
    world.attach()
    with monkeypatch.context() as patch:
        patch.setattr(current, "load_config", no_descriptors)
        world.write(people={name: each for name, each in BASE["people"].items() if name != "otto"})
        eventually(lambda: world.commands.current.error)
    eventually(lambda: world.commands.setup.caller("otto-token") is None and not world.commands.current.error)


def test_with_redis_stalled_the_api_answers_and_the_config_is_reloaded(world):
    world.start()
    world.redis.process.send_signal(signal.SIGSTOP)
    try:
        world.write(metrics_token="new")
        eventually(lambda: world.commands.setup.config.metrics_token, 9)
        # Each call to Redis would now take 10 s.
        assert world.call("GET", "/v1/requests", "nobody", timeout=5).status_code == 401
        assert world.call("GET", "/healthz", timeout=5).status_code == 200
        assert world.call("GET", "/readyz", timeout=8).status_code == 503
    finally:
        world.redis.process.send_signal(signal.SIGCONT)


def test_restart_only_keys_stay_as_they_were_in_a_part_that_starts_later(world):
    (world.folder / ".env").write_text(f"URL={world.redis.url}\n")
    world.write(redis="${URL}")
    first = Current(world.config_path)
    (world.folder / ".env").write_text("URL=redis://127.0.0.1:1\n")
    world.write(data_dir="elsewhere", redis_replicas=2, locale="zh-CN")
    first.reload()
    later = Current(world.config_path, first.handover())
    later.reload()
    for each in (first, later):
        assert (each.setup.config.locale, each.setup.data_dir.name) == ("zh-CN", ".handraise")
        assert (each.store.url, each.store.replicas, each.setup.config.replicas) == (world.redis.url, 0, 0)

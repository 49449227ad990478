"""The procedures in docs/guides/operations.md, and the configs in deploy/."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from handraise.bot.audit import verify_store
from handraise.bot.config.reader import load_config
from handraise.cli.admin.audit import seal
from handraise.store.coordination.stops import ALL, read_stops
from tests.cli.running import handraise
from tests.commands import picture
from tests.fakes.waiting import eventually
from tests.world import World

ROOT = Path(__file__).parents[3]


def follow(heading, folder):
    """Runs the first commands under this heading, as they are printed."""
    section = (ROOT / "docs/guides/operations.md").read_text().partition(f"# {heading}\n")[2]
    subprocess.run(
        ["sh", "-ec", re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]],
        cwd=folder,
        check=True,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
    )


@pytest.fixture
def short_world(tmp_path_factory):
    """In a folder whose path is short enough for the private Redis to keep its socket there."""
    made = World(tmp_path_factory.mktemp("w"))
    yield made
    made.close()


def test_backup_while_serving_then_restore(short_world):
    world = short_world
    world.write(redis=None, retention="1s")
    world.serve("--only", "api,timers")
    world.commands.store.redis.config_set("repl-diskless-sync-delay", 0)
    archived = world.submit(screenshot=picture("red"))
    assert world.decide(archived).status_code == 200
    eventually(lambda: list(world.commands.setup.data_dir.rglob("req_*.json")), 60)
    seal.callback(world.config_path)
    waiting = world.submit(key="waiting", checkpoint={"step": 3}, screenshot=picture("blue"))
    follow("Backup", world.folder)
    later = world.submit()
    world.stop()

    follow("Restore", world.folder)
    world.serve("--only", "api,timers")
    assert world.case(later) is None
    assert world.read(archived)["status"] == "approved"
    assert list(read_stops(world.commands.store)) == [ALL]
    assert handraise("audit", "restored", "--checked", "--config", world.config_path).code == 0
    assert world.submit(key="waiting")["id"] == waiting["id"]
    assert world.decide(waiting).status_code == 200
    assert world.read(waiting)["checkpoint"] == {"step": 3}
    report = verify_store(world.commands.store, world.commands.setup.keyring)
    assert (report.faults, report.segments, report.screenshots, report.requests) == ([], 1, 2, 2)


def test_a_token_is_rotated_with_no_gap(world):
    request = world.start().submit()

    def working(*tokens):
        world.configure(agents={"order-bot": {"token": list(tokens)}})
        statuses = (world.call("GET", f"/v1/requests/{request['id']}", who) for who in ("order-bot", "new"))
        return [each.status_code for each in statuses]

    assert working("new-token", "order-bot-token") == [200, 200]
    assert working("new-token") == [401, 200]


def test_the_generated_key_is_rotated_to_a_configured_one(world):
    form = {"type": "object", "properties": {"digits": {"type": "string", "writeOnly": True}}}
    request = world.start().submit(kind="input", form=form)
    assert world.decide(request, verdict="answer", values={"digits": "739184"}).status_code == 200
    seal.callback(world.config_path)
    old, new = (world.commands.setup.data_dir / "secret.key").read_text().strip(), "new-key-" * 4
    for secret_key in ([old, new], [new, old]):
        world.configure(secret_key=secret_key)
        assert world.read(request)["decision"]["values"] == {"digits": "739184"}
    seal.callback(world.config_path)
    world.configure(secret_key=new)
    assert world.read(request)["decision"]["withheld_fields"] == ["digits"]
    assert verify_store(world.commands.store, world.commands.setup.keyring).faults == []


def test_the_example_configs_load_with_the_generated_secrets(tmp_path, monkeypatch):
    (tmp_path / ".env").write_bytes(subprocess.check_output([ROOT / "deploy/make-env.sh"]))
    given = {"REDIS_URL": "redis://redis:6379", "S3_ACCESS_KEY": "a", "S3_SECRET_KEY": "b"}
    monkeypatch.setattr(os, "environ", given)
    in_cluster = YAML(typ="safe").load(ROOT / "deploy/kubernetes/config.yaml")["data"]["handraise.yaml"]
    for text in ((ROOT / "deploy/config/handraise.yaml").read_text(), in_cluster):
        (tmp_path / "handraise.yaml").write_text(text)
        assert len(load_config(tmp_path / "handraise.yaml").config.secret_key[0].get_secret_value()) == 64

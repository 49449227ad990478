import json
import os
import re
import subprocess
import sys
from contextlib import closing

import pytest

from handraise import Client
from handraise.bot.audit import recorded_events, seal_events, verify_store
from handraise.bot.audit.recovery import replay
from handraise.bot.commands.handler import Commands
from handraise.bot.directory.roster import refresh_roster
from handraise.bot.enrollment.tokens import tend_tokens
from handraise.model.event import Event
from handraise.model.wire import DEVICE_GRANT
from handraise.store.requests.lookup import all_cases
from tests.bot.enrollment.enrolling import enroll
from tests.bot.web.browsing import Visitor, words
from tests.cli.running import handraise
from tests.commands import still_commands
from tests.fakes.waiting import eventually
from tests.world import BASE

ON = {"roles": ["finance"], "lasts": "90d"}


def call(world, token, method="GET", path="/v1/requests", body=None):
    return world.call(method, path, None, body, headers={"Authorization": f"Bearer {token}"})


def begin(world, machine="laptop"):
    return world.call("POST", "/oauth/device", None, f"machine={machine}".encode())


def poll(world, begun):
    form = f"grant_type={DEVICE_GRANT}&device_code={begun['device_code']}"
    return world.call("POST", "/oauth/token", None, form.encode()).json()


def ended(commands):
    events = recorded_events(commands.store, commands.setup.keyring)
    return [(each.agent, each.detail["reason"]) for each in events if each.type == "enrollment_ended"]


def test_a_person_enrols_a_machine_which_then_acts_for_them(world, monkeypatch):
    mine = {"name": "mine", "when": 'action == "edit"', "allow_requester": True}
    world.start(enrollment=ON, rules=[mine | {"steps": [{"to": [{"from": "requester"}]}]}, *BASE["rules"]])
    monkeypatch.setenv("HANDRAISE_ENROLLMENT", str(saved := world.folder / "home/enrollment.json"))
    command = [sys.executable, "-m", "handraise", "enroll", "--url", world.url, "--name", "Mei's <b>Laptop"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process,
        closing(Visitor(world, "mei")) as mei,
    ):
        link = process.stdout.readline().split()[1]
        page, code = words(mei.get(link)), link[-9:]
        assert code in page and "mei-s-b-laptop" in page and "If someone sent you this" in page
        assert "Confirmed" in words(mei.submit("/enroll", code=code.lower().replace("-", " "), verdict="yes"))
        assert "mei@mei-s-b-laptop" in process.stdout.read() and process.wait() == 0
        token = json.loads(saved.read_text())["token"]
        assert saved.stat().st_mode & 0o777 == 0o600
        with Client() as client:
            assert client.unclaimed() == []
        asked = call(
            world, token, "POST", body={"action": "refund", "title": "?", "requester": "omar"}
        ).json()
        assert (asked["agent"], asked["request"]["requester"]) == ("mei@mei-s-b-laptop", "mei")
        assert world.decide(asked, "mei").status_code == 403 and world.decide(asked, "omar").is_success
        own = call(world, token, "POST", body={"action": "edit", "title": "?"}).json()
        assert own["waiting_for"] == ["mei"]
        eventually(lambda: "Last used" in mei.read("/tokens"))
        redis = world.redis.client()
        assert not [
            key
            for key in redis.scan_iter()
            if token.encode() in (redis.execute_command("DUMP", key, NEVER_DECODE=1) or b"")
        ]
        assert redis.keys("*replies*") == []
        (listed,) = handraise("tokens", "list", "--json").json["items"]
        assert "is revoked" in words(mei.submit(f"/tokens/{listed['id']}"))
    assert "handraise enroll" in call(world, token).json()["detail"]
    assert world.case(own).status == "cancelled"
    seal_events(world.commands, at_once=True)
    assert verify_store(world.commands.store, world.commands.setup.keyring).ok


def test_the_flow_refuses_as_the_rfc_says_and_is_limited(world):
    world.start()
    assert "Enrolment is off" in handraise("enroll", "--url", world.url).err
    world.configure(enrollment=ON, agents=BASE["agents"] | {"mei@ci": {"token": "ci"}})
    world.clock.offset += 601 - world.clock() % 600  # so that all of it falls into one window
    with closing(Visitor(world, "mei")) as mei, closing(Visitor(world, "otto")) as otto:

        def answer(who, begun, verdict="yes"):
            return who.submit("/enroll", code=begun["user_code"], verdict=verdict).status_code

        first, second, late = (begin(world).json() for _ in range(3))
        assert {poll(world, first)["error"] for _ in range(22)} == {"authorization_pending", "slow_down"}
        assert answer(otto, first) == 403 and answer(mei, begin(world, "ci").json()) == 409
        assert answer(mei, first, "no") == 200 and answer(mei, first) == 404
        assert poll(world, first)["error"] == "access_denied" and answer(mei, second) == 200
        assert poll(world, {"device_code": second["device_code"][:9]})["error"] == "invalid_grant"
        assert (
            poll(world, second)["agent"] == "mei@laptop" and poll(world, second)["error"] == "expired_token"
        )
        # A page that listens for changes fetches itself again, and each fetch would count as a wrong code.
        assert 'data-hints=""' in otto.get("/enroll").text
        assert [answer(mei, {"user_code": "BBBB-BBBB"}) for _ in range(10)] == [404] * 9 + [429]
        assert answer(mei, late) == 429
        assert begin(world, "%40%40").status_code == 400 and begin(world, "x" * 3000).status_code == 413
        assert [begin(world).status_code for _ in range(100)][-5:] == [200] + [429] * 4
        world.clock.offset += 601
        assert answer(mei, late) == 404 and poll(world, late)["error"] == "expired_token"


def test_people_see_and_revoke_their_own_and_admins_everyones(world):
    world.start(enrollment=ON | {"roles": ["finance", "admin"]})
    other_host = Commands.open(world.config_path)
    (meis, mei), (_, omar), (adas, _) = (enroll(world.commands, each) for each in ("mei", "omar", "ada"))

    def listed(token):
        return sorted(each["person"] for each in call(world, token, path="/v1/tokens").json()["items"])

    assert listed("mei-token") == listed(meis) == ["mei"] and listed(adas) == ["ada"]
    assert listed("ada-token") == listed("audra-token") == ["ada", "mei", "omar"]
    for token in ("mei-token", meis, adas, "audra-token"):
        assert call(world, token, "DELETE", f"/v1/tokens/{omar.id}").status_code == 404
    with closing(Visitor(world, "ada")) as ada:
        assert "mei@laptop" in ada.read("/operations", agent="mei@laptop")
        assert "mei@laptop" in words(ada.submit("/operations/stop", agent="mei@laptop", state="on"))
    eventually(lambda: other_host.setup.caller(meis))
    assert handraise("tokens", "revoke", mei.id, "--url", world.url, "--token", "ada-token").code == 0
    eventually(lambda: other_host.setup.caller(meis) is None)
    other_host.current.close()
    assert handraise("tokens", "revoke", omar.id, "-c", world.config_path).code == 0
    assert re.findall(r"\w+@laptop", handraise("tokens", "list", "-c", world.config_path).out) == [
        "ada@laptop"
    ]


def test_a_token_expires_after_one_warning_unless_it_was_replaced(world):
    commands = still_commands(world, enrollment=ON)
    token, _ = enroll(commands)
    enroll(commands, "omar")
    world.clock.offset += 80 * 86400
    enroll(commands, "omar")
    for days, warned in ((2, []), (2, [["mei"]]), (2, [["mei"]])):
        world.clock.offset += days * 86400
        tend_tokens(commands)
        assert [each.asked for each in all_cases(commands.store)] == warned
    assert commands.setup.caller(token, world.clock())
    world.clock.offset += 4 * 86400
    assert commands.setup.caller(token, world.clock()) is None
    tend_tokens(commands)
    assert sorted(ended(commands)) == [("mei@laptop", "expired"), ("omar@laptop", "expired")]


@pytest.mark.parametrize(("rest", "reason"), [("wei,\n", "lost_role"), ("", "left")])
def test_a_token_ends_with_its_persons_role_but_not_with_a_broken_file(world, rest, reason):
    def save(rows):
        (path := world.folder / "staff.csv").write_text(f"id,roles\nbo,\n{rows}")
        os.utime(path, (1, 1))
        refresh_roster(commands.store, commands.setup, world.clock(), force=True)
        commands.current.look_at_roster()
        tend_tokens(commands)
        return token and commands.setup.caller(token, world.clock())

    commands, token = still_commands(world, people_from=["staff.csv"], enrollment={"roles": "dev"}), None
    save("wei,dev\n")
    token, _ = enroll(commands, "wei")
    world.clock.offset += 2 * 86400
    assert save("no id!,dev\n") is None and save("wei,dev\n")
    assert save(rest) is None and save("wei,dev\n") is None
    assert ended(commands) == [("wei@laptop", reason)]


def test_a_restore_does_not_bring_a_revoked_token_back(world):
    commands = still_commands(world, enrollment=ON)
    token, made = enroll(commands)
    replay(commands, [Event(type="enrollment_ended", at=1, detail={"enrollment": made.id})])
    commands.current.look_at_roster()
    assert commands.setup.caller(token) is None


def test_the_saved_token_goes_to_no_other_service(tmp_path, monkeypatch):
    from handraise.agent_runtime.protocol.enrolled import or_enrolled, save_enrollment

    monkeypatch.setenv("HANDRAISE_ENROLLMENT", str(tmp_path / "file"))
    save_enrollment("http://127.0.0.1:1", "hre_1")
    assert or_enrolled("http://127.0.0.1:1/", None) == ("http://127.0.0.1:1", "hre_1")
    assert or_enrolled("http://127.0.0.1:2", None) == ("http://127.0.0.1:2", None)
    assert or_enrolled(None, "given") == (None, "given")


def test_hook_install_enrols_when_it_has_no_token(world):
    world.start(enrollment=ON)
    command = [sys.executable, "-m", "handraise", "hook", "install", "claude", "--url", world.url]
    env = os.environ | {"HOME": str(world.folder), "CLAUDE_CONFIG_DIR": str(world.folder / "claude")}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        with closing(Visitor(world, "mei")) as mei:
            mei.submit("/enroll", code=process.stdout.readline()[-10:], verdict="yes")
        assert "The hook is in" in process.stdout.read() and process.wait() == 0
    token = json.loads((world.folder / "claude/handraise.json").read_text())["token"]
    assert world.commands.setup.caller(token).name.startswith("mei@")

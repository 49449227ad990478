"""The released service is stopped in the middle of its work, and this one takes over its folder."""

import json
import os
import subprocess
import sys
import tarfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from handraise.bot.audit import verify_store
from tests.agent_runtime.gateway.running import GATEWAY, HELLO, environment, newest, text
from tests.agents import in_background
from tests.bot.web.browsing import Visitor, words
from tests.commands import picture
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack
from tests.fakes.smtp import FakeSmtp
from tests.fakes.waiting import eventually
from tests.node import npm_program
from tests.redis_server import free_port
from tests.world import BASE

# Each source.tar.xz is `git archive COMMIT handraise | xz -9`, since a checkout may come without its history.
RELEASES = {
    "0.1.0": "415a2869a2006e76baad41404b2056cad5e31779",
    "0.2.0": "f24cd6ba3985f9ac61cde04b18ca72df0a9a3bc9",
}
MEI = {"slack": "U0MEI", "feishu": "ou_mei", "dingtalk": "0142"}
GROUPS = {"slack": "C0FIN", "feishu": "oc_fin", "dingtalk": "cidFin=="}
AGENT = """
import asyncio, json, sys
import handraise

def show(decision):
    print(json.dumps([handraise.__file__, decision.status, decision.args, decision.by]))

async def awaited():
    async with handraise.AsyncClient(url, "order-bot-token", agent="order-bot") as client:
        show(await client.approve("slack", title, **fields))

url, title, fields = sys.argv[1], sys.argv[2], {"args": {"amount": 400}, "editable": ["amount"]}
if title == "async":
    asyncio.run(awaited())
else:
    decision = handraise.Client(url, "order-bot-token", agent="order-bot").approve("slack", title, **fields)
    with decision.claim():
        show(decision)
"""


class Release:
    """Its source, run on the libraries of this environment."""

    def __init__(self, folder, world, stack):
        self._folder, self._world, self._stack = folder, world, stack

    def python(self, *arguments, **options):
        environment = os.environ | {"PYTHONPATH": str(self._folder)}
        environment["HANDRAISE_CONFIG"] = str(self._world.config_path)
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=self._folder,
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
            **options,
        )
        self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        return process

    def serve(self):
        process = self.python("-m", "handraise", "serve", "--port", str(self._world.port))
        eventually(lambda: process.poll() is not None or self._world.is_ready(), timeout=90)
        assert self._world.call("GET", "/v1/plans/none", "mei").json()["code"] == "http", (
            "this is not the release"
        )
        return process

    def expect_approval(self, agent, amount):
        source, *decision = json.loads(agent.communicate(timeout=90)[0])
        assert Path(source).is_relative_to(self._folder)
        assert (decision, agent.returncode) == (["approved", {"amount": amount}, ["mei"]], 0)


@pytest.fixture(scope="module", params=RELEASES)
def source(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(Path(__file__).parent / request.param / "source.tar.xz") as archive:
        assert archive.pax_headers["comment"] == RELEASES[request.param]
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def world(durable_world):
    return durable_world


@pytest.fixture
def release(source, world):
    with ExitStack() as stack:
        yield Release(source, world, stack)


@pytest.fixture
def platforms(world):
    with FakeSlack() as slack, FakeFeishu() as feishu, FakeDingTalk() as dingtalk, FakeSmtp() as smtp:
        chats = {"slack": slack, "feishu": feishu, "dingtalk": dingtalk}
        for name, fake in chats.items():
            fake.add_user(MEI[name])
            fake.add_group(GROUPS[name], fake.users)
            fake.events_url, fake.rate_limits = f"{world.url}/{name}/events", False
        yield chats | {"email": smtp}
        world.stop()


def rule(action, via=None, **more):
    steps = [{"to": ["finance"], "via": [via or f"{action}:{GROUPS[action]}"]}]
    return {"name": action, "when": f'action == "{action}"', "steps": steps} | more


def configure(world, platforms, **keys):
    modes = {"slack": ["http"], "feishu": ["http"]}
    world.write(
        connectors={name: fake.settings(*modes.get(name, [])) for name, fake in platforms.items()},
        people=BASE["people"] | {"mei": BASE["people"]["mei"] | MEI},
        **keys,
    )


def stop(service):
    service.terminate()
    assert service.wait(60) == 0


def expect_closed(card, saying="Approved by mei"):
    eventually(lambda: saying in card.text and not card.buttons, what=lambda: (card.text, card.buttons))


def test_cards_links_sessions_budgets_and_blocked_calls_carry_on(world, platforms, release):
    slack, smtp = platforms["slack"], platforms["email"]
    slack.add_group("C0ALL", slack.users)
    ladder = [{"to": ["omar"], "via": ["email"], "wait": "2s"}, {"to": ["lena"], "via": ["email"]}]
    rules = [
        *map(rule, GROUPS),
        rule("mail", "email", approvals=2),
        rule("batch", "slack:C0ALL", batch=True),
        rule("budget", "email", autonomy="allow", budget={"of": "amount", "limit": 100, "per": "month"}),
        rule("ladder", "email", steps=ladder),
    ]
    configure(world, platforms, rules=rules, redis=None)
    old = release.serve()

    def ask(action, title=None, **fields):
        return world.submit(action=action, title=title or f"By {action}?", **fields)

    agents = {title: release.python("-c", AGENT, world.url, title) for title in ("blocking", "async")}
    login = release.python("-m", "handraise", "login", "mei")
    for number in range(6):
        ask("batch", f"Batched {number}?")
    asked = {name: ask(name, screenshot=picture("teal"), task="run") for name in GROUPS}
    typed, mailed = ask("feishu", "Typed?"), ask("mail", args={"amount": 1200})
    used = ask("budget", args={"amount": 60.5}, key="once")
    assert world.call("POST", f"/v1/requests/{used['id']}/claim").status_code == 200
    cards = {name: platforms[name].expect_card(GROUPS[name], f"By {name}?") for name in GROUPS}
    typed_card = platforms["feishu"].expect_card(GROUPS["feishu"], "Typed?")
    links = {name: smtp.expect_card(f"{name}@example.com", "By mail?").link for name in ("mei", "omar")}
    browser, yes = Visitor(world), {"verdict": "yes", "revision": 1, "confirm": "yes"}
    assert browser.post(login.communicate()[0].strip()).status_code == 303
    Visitor(world).post(links["omar"], data=yes)
    slack.expect_card("C0ALL", "Batched 5?")
    waiting = slack.expect_card("C0FIN", "async")
    dialog = slack.expect_card("C0FIN", "blocking").open(MEI["slack"])
    slack.fail("down", times=None, on="chat.postMessage")
    unfinished = ask("slack", "Owed?"), ask("ladder")
    seen = [card.as_seen_now() for card in (cards["slack"], waiting, *slack.cards("C0ALL"))]
    before = len(slack.cards())
    stop(old)

    slack.recover()
    platforms["dingtalk"].drop_sockets()
    assert [agent.poll() for agent in agents.values()] == [None, None]
    world.serve()
    assert "By mail?" in browser.read("/")
    assert dialog.submit({"amount": "40"}) == {}
    for card in seen:
        card.click(MEI["slack"], card.buttons[0])
    release.expect_approval(agents["blocking"], 40)
    release.expect_approval(agents["async"], 400)
    platforms["dingtalk"].wait_for_socket()
    for name in ("feishu", "dingtalk"):
        cards[name].click(MEI[name], "Approve")
    code = world.case(typed).code
    assert code in typed_card.text
    platforms["feishu"].type(MEI["feishu"], f"approve {code}", GROUPS["feishu"])
    for card in (*cards.values(), typed_card, waiting):
        expect_closed(card)
    assert [world.read(each)["decision"]["via"] for each in asked.values()] == list(GROUPS)
    eventually(lambda: not any(card.buttons for card in slack.cards("C0ALL")))

    assert "Approved by" in words(Visitor(world).post(links["mei"], data=yes, follow_redirects=True))
    assert world.read(mailed)["decision"]["by"] == ["omar", "mei"]
    slack.expect_card("C0FIN", "Owed?")
    smtp.expect_card("lena@example.com", "By ladder?")
    assert len(slack.cards()) == before + 1
    assert [each["id"] for each in world.open_requests()] == [each["id"] for each in unfinished]

    assert ask("budget", args={"amount": 60.5}, key="once")["id"] == used["id"]
    assert world.call("POST", f"/v1/requests/{used['id']}/claim").status_code == 409
    assert [ask("budget", args={"amount": each})["status"] for each in (40, 39.5)] == ["pending", "approved"]
    report = verify_store(world.commands.store, world.commands.setup.keyring)
    assert (report.faults, report.rewinds) == ([], 0)


def test_a_call_straight_into_redis_rides_through_and_the_release_cannot_come_back(world, platforms, release):
    slack = platforms["slack"]
    configure(world, {"slack": slack}, rules=[rule("slack")])
    early = release.python("-c", AGENT, world.redis.url, "before")
    old = release.serve()
    slack.expect_card("C0FIN", "before")
    stop(old)
    late = release.python("-c", AGENT, world.redis.url, "meanwhile")
    world.serve()
    for title, agent in (("before", early), ("meanwhile", late)):
        slack.expect_card("C0FIN", title).click(MEI["slack"], "Approve")
        release.expect_approval(agent, 400)

    again = release.python("-m", "handraise", "serve", "--port", str(free_port()), stderr=subprocess.PIPE)
    assert "Upgrade Handraise" in again.communicate(timeout=90)[1] and again.returncode != 0


@pytest.mark.parametrize("source", ["0.2.0"], indirect=True)
def test_its_installed_hook_and_its_gateway_command_work_on(world, release, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home := tmp_path / "claude"))
    (project := tmp_path / "project").mkdir()
    policy = YAML(typ="safe").load(release.python("-m", "handraise", "hook", "policy").communicate()[0])
    files = {"name": "files", "when": 'action == "mcp.files.list_directory"', "autonomy": "allow"}
    world.start(rules=[files, *policy["rules"]], roles=BASE["roles"] | {"approvers": ["mei"]})
    install = ["hook", "install", "claude", "--url", world.url, "--token", "order-bot-token"]
    assert release.python("-m", "handraise", *install).wait(90) == 0
    [group] = json.loads((home / "settings.json").read_text())["hooks"]["PreToolUse"]

    def hook(tool, **given):
        call = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(project)}
        stdin = json.dumps(call | {"tool_name": tool, "tool_input": given})
        line = group["hooks"][0]["command"]
        said = subprocess.run(line, shell=True, input=stdin, text=True, cwd=project, stdout=subprocess.PIPE)
        return json.loads(said.stdout)["hookSpecificOutput"]["permissionDecision"]

    assert hook("Read", file_path=f"{project}/notes.txt") == "allow"
    verdict = in_background(lambda: hook("Bash", command="git push"))
    [request] = world.open_requests()
    assert "publish" in request["request"]["signals"]["effects"], "this is the release's hook"
    world.decide(request, verdict="reject", feedback="Not yet")
    assert verdict.result(90) == "deny"

    (project / "report.txt").touch()
    command = [*GATEWAY, "files", "--", *npm_program("mcp-server-filesystem"), str(project)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(world), text=True, **pipes) as gateway:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=gateway.stdin, flush=True)
            return "id" in message and json.loads(gateway.stdout.readline())

        send(id=1, method="initialize", params=HELLO)
        send(method="notifications/initialized")
        listing = {"name": "list_directory", "arguments": {"path": str(project)}}
        assert "report.txt" in text(send(id=2, method="tools/call", params=listing))
    assert (newest(world)["request"]["action"], gateway.returncode) == ("mcp.files.list_directory", 0)

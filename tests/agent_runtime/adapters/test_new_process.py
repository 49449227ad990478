"""Each adapter with its real framework, a real bot and the Slack stand-in. gelab-zero is a stand-in too."""

import contextlib
import json
import re
import subprocess
import sys

import psutil
import pytest

from tests.agents import ROOT, grant_documented_acl
from tests.fakes.gelab import FakeGelab
from tests.fakes.slack import FakeSlack
from tests.fakes.waiting import eventually
from tests.world import World


class Office:
    def __init__(self, world, slack, gelab, nursery):
        self.world, self.slack, self.gelab, self._nursery = world, slack, gelab, nursery
        self.children = []

    def fork(self, folder, function, *arguments, url=None):
        output = folder / f"output-{len(self.children)}"
        output.touch()
        environment = {"HANDRAISE_URL": url or self.world.url, "HANDRAISE_TOKEN": "order-bot-token"}
        environment |= {"GELAB_URL": self.gelab.url, "GELAB_DEVICE": "phone-1"}
        job = {"function": function, "arguments": arguments, "folder": folder, "output": output}
        print(
            json.dumps(job | {"environment": environment}, default=str), file=self._nursery.stdin, flush=True
        )
        self.children.append(Child(int(self._nursery.stdout.readline()), output))
        return self.children[-1]

    def card(self, containing):
        whole = re.compile(rf"\b{re.escape(containing)}(?!\w)")  # a card's random code may have "B2" in it

        def found():
            return next((c for c in self.slack.cards() if c.buttons and whole.search(c.text)), None)

        return eventually(found, 90, lambda: f"{containing!r}; {self.children[-1].output.read_text()}")

    def race(self, folder, kind, run_id, url=None):
        """Resume from two processes at once, then from a third. Gives what the one winner printed."""
        rivals = [self.fork(folder, "agent", kind, "resume", run_id, url=url) for _ in range(2)]
        for each in rivals:
            assert eventually(each.output.read_text, 90).split() == ["ready:", run_id]
        (folder / "go").touch()
        winner, loser = sorted(each.finish() for each in rivals)
        assert "resumed:" in winner and loser == f"ready: {run_id}\ntoo late\n"
        assert self.fork(folder, "agent", kind, "resume", run_id, url=url).finish() == "ready:\ntoo late\n"
        return winner


class Child:
    def __init__(self, pid, output):
        self.output, self._process = output, None
        with contextlib.suppress(psutil.NoSuchProcess):
            self._process = psutil.Process(pid)

    def kill(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            if self._process:
                self._process.kill()
        self.finish()

    def finish(self):
        eventually(lambda: not (self._process and self._process.is_running()), 90)
        return self.output.read_text()


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    command = [sys.executable, "-m", "tests.agent_runtime.adapters.nursery"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, cwd=ROOT, **pipes) as nursery,
        FakeSlack() as slack,
        FakeGelab() as gelab,
        contextlib.closing(World(tmp_path_factory.mktemp("office"))) as world,
    ):
        slack.add_user("U_MEI", email="mei@example.com")
        slack.add_group("C0FIN", ["U_MEI"])
        slack.events_url = f"{world.url}/slack/events"
        rule = {"name": "all", "steps": [{"to": ["mei"], "via": ["slack:C0FIN"]}]}
        world.start(connectors={"slack": slack.settings("http")}, rules=[rule])
        made = Office(world, slack, gelab, nursery)
        yield made
        for child in made.children:
            child.kill()


def shows(card, text, *buttons):
    eventually(
        lambda: text in card.text and card.buttons == list(buttons), what=lambda: f"{text!r} in {card}"
    )


def paused_run(office, count):
    (first,) = [each for each in office.world.open_requests(count) if each["has_checkpoint"]]
    return first["id"]


@pytest.mark.parametrize("kind", ["batched", "per_call", "openai", "pydantic"])
def test_a_killed_agent_resumes_once(office, tmp_path, kind):
    url = grant_documented_acl(office.world) if kind in ("per_call", "pydantic") else None
    blocked = office.fork(tmp_path, "agent", kind, "run", url=url)
    first, second = office.card("A1"), office.card("B2")
    run_id = paused_run(office, 2)
    blocked.kill()

    form = first.open("U_MEI")
    if kind == "openai":
        assert "amount" not in form.inputs
        assert form.submit({"Decision": "Approve"}) == {}
    else:
        assert form.submit({"amount": "9000"}) == {"amount": "Enter 5000 or less."}
        assert form.submit({"amount": "999.50"}) == {}
    assert second.respond("U_MEI", {"Decision": "Reject", "Note": "Already refunded"}) == {}
    shows(first, "Approved by mei", "Take back")
    shows(second, "Rejected by mei")

    told = office.race(tmp_path, kind, run_id, url)
    assert (tmp_path / "ledger").read_text() == ("A1 1200\n" if kind == "openai" else "A1 999.5\n")
    assert "Refunded A1." in told and "Rejected by mei" in told and "Already refunded" in told
    shows(first, "done")
    assert "done" not in second.text


def test_a_killed_gelab_driver_replies_once(office, tmp_path):
    office.gelab.replies.clear()
    blocked = office.fork(tmp_path, "agent", "gelab", "run")
    card = office.card("Which size?")
    run_id = paused_run(office, 1)
    blocked.kill()
    assert card.respond("U_MEI", {"Reply": "大杯"}, card.buttons[0]) == {}
    shows(card, "mei", "Take back")

    assert "TASK_COMPLETED_SUCCESSFULLY" in office.race(tmp_path, "gelab", run_id)
    assert office.gelab.replies == ["大杯"]
    shows(card, "done")


@pytest.mark.parametrize("blocking", [True, False])
@pytest.mark.parametrize(
    ("name", "answer", "printed"),
    [
        ("langchain_agent", {"args": {"amount": 600}}, "Refunded 600 on order 8812."),
        ("langgraph_graph", {"args": {"amount": 600}}, "Refunded 600 on order 8812."),
        ("openai_agent", {}, "Refunded 1200 on order 8812."),
        ("pydantic_agent", {"args": {"amount": 600}}, "Refunded 600 on order 8812."),
        ("streaming", {"args": {"amount": 600}}, "Refunded 600 on order 8812.\nFinished."),
        ("gelab", {"verdict": "answer", "values": {"reply": "Large"}}, "TASK_COMPLETED_SUCCESSFULLY"),
    ],
)
def test_the_examples(office, tmp_path, name, answer, printed, blocking):
    path = ROOT / "examples/adapters" / f"{name}.py"
    agent = office.fork(tmp_path, "example", path, "run" if blocking else "start")
    if not blocking:
        assert agent.finish().startswith("Asked: http")
    assert office.world.decide(paused_run(office, 1), **answer).status_code == 200
    if not blocking:
        agent = office.fork(tmp_path, "example", path, "resume")
    assert printed in agent.finish()
    office.world.settle()

"""Hundreds of answers in a moment, for the tests of learning."""

import pytest
from click.testing import CliRunner
from msgspec import json

from handraise.bot.api import agents
from handraise.bot.commands.handler import Commands
from handraise.bot.learning.proposals import propose_rules
from handraise.cli.main import app
from handraise.model.commands import Act, Answer, Decide
from handraise.store.requests.lookup import all_cases
from handraise.util import exact_json
from tests.commands import actor


class Office:
    """The service on a real Redis, without the threads, so that hundreds of answers are quick."""

    def __init__(self, world):
        self.world = world
        world.write()
        self.commands = world.commands = Commands.open(world.config_path, clock=world.clock)

    def rule(self, learning=None, **fields):
        rule = {"name": "r", "steps": [{"to": ["finance"]}], **fields}
        self.world.configure(rules=[rule], learning=learning)

    def ask(self, agent="order-bot", **fields):
        body = exact_json.encode({"action": "refund", "title": "Refund?", **fields})
        return self.world.case(agents.submit(self.commands, agent, body)[0])

    def answer(self, case, verdict=None, person="mei", **fields):
        verdict = verdict or ("approve" if case.request.kind == "approve" else "answer")
        answer = json.decode(json.encode({"verdict": verdict, "revision": 1, **fields}), type=Answer)
        return self.commands.apply(case.id, Decide(actor(person), answer, saw_whole=True))

    def undo(self, case):
        self.commands.apply(case.id, Act(actor("mei", "api"), "undo"))

    def task(self, task, **fields):
        agents.update_task(self.commands, "order-bot", exact_json.encode({"task": task, **fields}))

    def proposals(self):
        propose_rules(self.commands)
        return [case for case in all_cases(self.commands.store) if case.agent == "handraise" and case.is_open]

    def wait(self, seconds):
        self.world.clock.offset += seconds

    def command(self, *words):
        config = ["--config", str(self.world.config_path)]
        result = CliRunner().invoke(app, [*map(str, words), *config], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout


@pytest.fixture
def office(world):
    return Office(world)

"""The command handler alone, with no threads."""

import base64
import io

import pytest
from PIL import Image

from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Caller
from handraise.model.commands import Actor, Answer, Decide
from handraise.model.request import Request

ADMIN = Caller("person", "ada")


def actor(person, via="api"):
    return Actor(person, via, signed_in=True)


def picture(colour):
    file = io.BytesIO()
    Image.new("RGB", (64, 48), colour).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def still_commands(world, **keys):
    """A bot with no threads, so that the test says when each periodic job runs."""
    world.write(**keys)
    world.commands = Commands.open(world.config_path, clock=world.clock)
    return world.commands


def ask(commands, **fields):
    return commands.submit("order-bot", Request(**{"action": "refund", "title": "Refund?"} | fields))[0]


def decide(commands, case, verdict="approve", **fields):
    return commands.apply(
        case.id, Decide(actor("mei"), Answer(verdict=verdict, revision=1, **fields), saw_whole=True)
    )


def approved(commands, **fields):
    return decide(commands, ask(commands, **fields))


@pytest.fixture
def commands(world):
    return still_commands(world)

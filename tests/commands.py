"""The desk alone, with no threads."""

import base64
import io

import pytest
from PIL import Image

from handraise.bot.commands.handler import Desk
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


def still_desk(world, **keys):
    """A bot with no threads, so that the test says when each chore runs."""
    world.write(**keys)
    world.desk = Desk.open(world.config_path, clock=world.clock)
    return world.desk


def ask(desk, **fields):
    return desk.submit("order-bot", Request(**{"action": "refund", "title": "Refund?"} | fields))[0]


def decide(desk, case, verdict="approve", **fields):
    return desk.apply(
        case.id, Decide(actor("mei"), Answer(verdict=verdict, revision=1, **fields), saw_whole=True)
    )


def approved(desk, **fields):
    return decide(desk, ask(desk, **fields))


@pytest.fixture
def desk(world):
    return still_desk(world)

"""The desk alone, with no threads."""

import base64
import io

import pytest
from PIL import Image

from handraise.bot.bot import Bot
from handraise.bot.desk import desk
from handraise.core.commands import Answer, Decide
from handraise.core.request import Request


def picture(colour):
    file = io.BytesIO()
    Image.new("RGB", (64, 48), colour).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def still_bot(world, **keys):
    """A bot with no threads, so that the test says when each chore runs."""
    world.write(**keys)
    world.bot = Bot(world.config_path, clock=world.clock)
    return world.bot


def ask(bot, **fields):
    return desk.submit(bot, "order-bot", Request(**{"action": "refund", "title": "Refund?"} | fields))[0]


def decide(bot, case, verdict="approve", **fields):
    return desk.apply(bot, case.id, Decide("mei", "api", Answer(verdict=verdict, revision=1, **fields)))


def approved(bot, **fields):
    return decide(bot, ask(bot, **fields))


@pytest.fixture
def bot(world):
    return still_bot(world)

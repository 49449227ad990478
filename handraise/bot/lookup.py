"""Finds a case by its id, wherever it is kept."""

from handraise.bot.bot import Bot
from handraise.core.case import Case
from handraise.core.event import Event
from handraise.store.cases import read_cases, read_timeline
from handraise.store.outbox import Delivery, read_deliveries


def find_case(bot: Bot, request_id: str) -> Case | None:
    return next(iter(read_cases(bot.redis, [request_id])), None)


def find_timeline(bot: Bot, request_id: str) -> list[Event]:
    return read_timeline(bot.redis, request_id)


def find_deliveries(bot: Bot, request_id: str) -> dict[str, Delivery]:
    """By destination key."""
    return read_deliveries(bot.redis, request_id)

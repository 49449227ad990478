"""Several requests on one card."""

from typing import NamedTuple

from handraise.bot.delivery.courier import Courier
from handraise.core.case import Case, Destination
from handraise.store.outbox import Delivery


class Entry(NamedTuple):
    case: Case
    destination: Destination
    delivery: Delivery


def deliver_batches(courier: Courier, entries: list[Entry]) -> list[Entry]:
    return entries

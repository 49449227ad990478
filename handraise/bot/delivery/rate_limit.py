"""Keeps every worker on every host within a platform's rate limits."""

from handraise.connectors.base import Connector
from handraise.store.coordination.rate_limit import take_from
from handraise.store.store import Store


class TooSoon(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


def take_turn(store: Store, connector: Connector, destination: str, *, update: bool) -> None:
    """Count one call, or raise TooSoon."""
    traits = connector.traits
    buckets = {
        destination: (traits.per_destination, traits.burst),
        connector.name: (traits.per_connector, max(traits.burst, int(traits.per_connector))),
    }
    if update and traits.updates_per_connector:
        buckets[f"{connector.name} updates"] = (traits.updates_per_connector, max(traits.burst, 10))
    if wait := take_from(store, buckets):
        raise TooSoon(wait)

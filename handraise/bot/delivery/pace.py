"""Keeps every worker on every host within a platform's rate limits."""

from typing import Any

from handraise.connectors.base import Connector

# A leaky bucket for each key, on Redis's clock. It takes from all of them or from none.
_TAKE = """
local time = redis.call('TIME')
local now, wait, levels = time[1] * 1000 + time[2] / 1000, 0, {}
for i, key in ipairs(KEYS) do
  levels[i] = math.max(tonumber(redis.call('GET', key) or 0), now)
  wait = math.max(wait, levels[i] - now - ARGV[2 * i - 1] * (ARGV[2 * i] - 1))
end
if wait > 0 then return math.ceil(wait) end
for i, key in ipairs(KEYS) do
  local level = levels[i] + ARGV[2 * i - 1]
  redis.call('SET', key, string.format('%.3f', level), 'PX', math.ceil(level - now))
end
return 0
"""


class TooSoon(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


def take_turn(redis: Any, connector: Connector, destination: str, *, update: bool) -> None:
    """Count one call, or raise TooSoon."""
    traits = connector.traits
    buckets = {
        destination: (traits.per_destination, traits.burst),
        connector.name: (traits.per_connector, max(traits.burst, int(traits.per_connector))),
    }
    if update and traits.updates_per_connector:
        buckets[f"{connector.name} updates"] = (traits.updates_per_connector, max(traits.burst, 10))
    keys = [f"handraise:pace:{name}" for name in buckets]
    args = [part for rate, burst in buckets.values() for part in (1000 / rate, burst)]
    if wait := redis.eval(_TAKE, len(keys), *keys, *args):
        raise TooSoon(wait / 1000)


def pause_key(connector: str) -> str:
    """Holds the time that the platform's Retry-After named."""
    return f"handraise:pause:{connector}"

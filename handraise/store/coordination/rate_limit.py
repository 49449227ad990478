"""Limits that all processes share: counts in a window, rates, and pauses."""

from collections.abc import Mapping

from handraise.store.store import Store

# A leaky bucket for each key, on Redis's clock. It takes from all of them or from none.
# A bucket can only be overfull because the clock went back, and then it starts empty.
_TAKE = """
local time = redis.call('TIME')
local now, wait, levels = time[1] * 1000 + time[2] / 1000, 0, {}
for i, key in ipairs(KEYS) do
  levels[i] = math.max(tonumber(redis.call('GET', key) or 0), now)
  if levels[i] > now + ARGV[2 * i - 1] * ARGV[2 * i] + 1 then levels[i] = now end
  wait = math.max(wait, levels[i] - now - ARGV[2 * i - 1] * (ARGV[2 * i] - 1))
end
if wait > 0 then return math.ceil(wait) end
for i, key in ipairs(KEYS) do
  local level = levels[i] + ARGV[2 * i - 1]
  redis.call('SET', key, string.format('%.3f', level), 'PX', math.ceil(level - now))
end
return 0
"""


def within_limit(store: Store, name: str, most: int, seconds: int, now: float, count: int = 1) -> bool:
    """Count one, or with `count` 0 only look."""
    key, pipeline = f"handraise:limit:{name}:{int(now // seconds)}", store.redis.pipeline()
    pipeline.incr(key, count)
    pipeline.expire(key, seconds, nx=True)
    return bool(pipeline.execute()[0] <= most)


def take_from(store: Store, buckets: Mapping[str, tuple[float, int]]) -> float:
    """One from each bucket, given its rate and burst. Returns 0, or else the seconds to wait."""
    keys = [f"handraise:pace:{name}" for name in buckets]
    args = [part for rate, burst in buckets.values() for part in (1000 / rate, burst)]
    return int(store.redis.eval(_TAKE, len(keys), *keys, *args)) / 1000


def _pause_key(connector: str) -> str:
    return f"handraise:pause:{connector}"


def pause(store: Store, connector: str, now: float, seconds: float) -> None:
    """For as long as the platform's Retry-After said."""
    store.redis.set(_pause_key(connector), now + seconds, ex=int(seconds) + 1)


def shift_pause(store: Store, connector: str, seconds: float) -> None:
    if (until := store.redis.get(_pause_key(connector))) is not None:
        store.redis.set(_pause_key(connector), float(until) + seconds, xx=True, keepttl=True)


def paused_until(store: Store, connector: str, now: float) -> float | None:
    until = float(store.redis.get(_pause_key(connector)) or 0)
    return until if until > now else None

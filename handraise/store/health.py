"""Whether a Redis can serve, and keeps what it acknowledges. A managed one may refuse INFO and CONFIG."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from redis import ResponseError
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError

from handraise.store.redis import keys
from handraise.store.redis.connection import connect
from handraise.store.store import Store

Loss = Literal["eviction", "restart", "power_cut"]


class Weakness(NamedTuple):
    # unfit: nothing can work. fatal: `serve` refuses it. fault: `doctor` fails. unknown: Redis will not say.
    weight: Literal["unfit", "fatal", "fault", "unknown"]
    text: str


class _Need(NamedTuple):
    loss: Loss
    setting: str
    value: str
    weight: Literal["fatal", "fault"]
    otherwise: str


_NEEDS = (
    _Need("eviction", "maxmemory-policy", "noeviction", "fatal", "evict requests when it is full"),
    _Need("restart", "appendonly", "yes", "fatal", "lose decisions and claims when it restarts"),
    _Need("power_cut", "appendfsync", "always", "fault", "lose its last decisions in a power cut"),
)


def weaknesses(store: Store, accepted: Collection[Loss] = ()) -> list[Weakness]:
    if reason := _unfit(store):
        return [Weakness("unfit", reason)]
    settings, found = _settings(store), []
    for loss, setting, value, weight, otherwise in _NEEDS:
        if loss in accepted or (
            loss == "power_cut" and ("restart" in accepted or settings.get("appendonly") == "no")
        ):
            continue
        if setting not in settings:
            text = f"Redis does not say whether it has `{setting} {value}`. Check that with its provider."
            found.append(Weakness("unknown", text))
        elif settings[setting] != value:
            fix = f"Set `{setting} {value}` there, or add {loss} to `redis_accept_loss` in the config."
            found.append(Weakness(weight, f"Redis may {otherwise}. {fix}"))
    return found


def info(store: Store, section: str) -> dict[str, Any]:
    """Empty where INFO is refused."""
    with suppress(ResponseError):
        return dict(store.redis.info(section))
    return {}


def rewrite_log_once(store: Store) -> None:
    """Started on a torn log, Redis drops the half commit from memory only, and replays it the next time."""
    state = info(store, "persistence")
    if state.get("aof_enabled") and state.get("aof_rewrites") == 0:
        with suppress(ResponseError):
            store.redis.bgrewriteaof()


def _unfit(store: Store) -> str | None:
    """Found by trying what a commit does, which no provider can hide."""
    try:
        store.redis.mget(keys.FORMAT, keys.STOP)
        store.redis.eval("#!lua flags=no-writes\nreturn 1", 0)
    except ResponseError as error:
        is_cluster = isinstance(error, ClusterCrossSlotError | ClusterDownError | AskError)
        # Valkey's cluster can have several databases, so it may say only that this one is out of range.
        if is_cluster or "cluster" in str(error).lower() or _is_cluster(store):
            return (
                "Redis is in cluster mode, where no commit can span its keys. Use one with cluster mode off."
            )
        return (
            f"Redis does not run Handraise's scripts ({error}). Use Redis 7 or later, or Valkey, with EVAL."
        )
    return None


def _is_cluster(store: Store) -> bool:
    """Asked in database 0, which every server has."""
    with suppress(ResponseError), connect(store.url) as client:
        client.connection_pool.connection_kwargs["db"] = 0
        return bool(client.info("cluster").get("cluster_enabled"))
    return False


def _settings(store: Store) -> dict[str, Any]:
    settings: dict[Any, Any] = {}
    if policy := info(store, "memory").get("maxmemory_policy"):
        settings["maxmemory-policy"] = policy
    if (logs := info(store, "persistence").get("aof_enabled")) is not None:
        settings["appendonly"] = "yes" if logs else "no"
    with suppress(ResponseError):
        settings |= store.redis.config_get(*(need.setting for need in _NEEDS))
    return settings

"""Whether a Redis keeps what it acknowledges."""

from redis import ResponseError

from handraise.store.store import Store


def durability_warnings(store: Store) -> list[str]:
    version = str(store.redis.info("server")["redis_version"])
    warnings = (
        [f"Redis {version} is too old. Use Redis 7 or later, or Valkey."]
        if int(version.split(".")[0]) < 7
        else []
    )
    try:
        settings = store.redis.config_get("append*") | store.redis.config_get("maxmemory-policy")
    except ResponseError:
        return [
            *warnings,
            "Redis refuses CONFIG GET. Check yourself that it has appendfsync always and noeviction.",
        ]
    if settings.get("appendonly") != "yes" or settings.get("appendfsync") != "always":
        warnings.append("Redis may lose decisions in a crash. Set `appendonly yes` and `appendfsync always`.")
    if settings.get("maxmemory-policy") != "noeviction":
        warnings.append("Redis may evict requests when it is full. Set `maxmemory-policy noeviction`.")
    return warnings

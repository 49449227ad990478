"""The record: events are chained in Redis, then sealed into signed files.

docs/guides/audit.md has the format.
"""

from handraise.bot.audit.hash_chain import chain_events
from handraise.bot.audit.reading import recorded_events
from handraise.bot.audit.sealing import notice_rollback, seal_events
from handraise.bot.audit.verify import verify_export, verify_store

__all__ = [
    "chain_events",
    "notice_rollback",
    "recorded_events",
    "seal_events",
    "verify_export",
    "verify_store",
]

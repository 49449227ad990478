"""One line of the record."""

from typing import TYPE_CHECKING, Any, Literal

from msgspec import DecodeError, Struct

from handraise.util import exact_json

# docs/guides/audit.md explains each.
EventType = Literal[
    "asked", "routed", "step_started", "step_skipped", "escalated", "reminded", "timed_out", "resumed",
    "stage_passed", "also_asked", "handed_over", "away", "back", "shrink_accepted",
    "delivered", "delivery_failed", "update_failed", "nudged", "nudge_failed", "unreachable", "fell_back",
    "stranded", "informed", "retried", "dismissed", "scanned", "scan_failed",
    "reviewed", "edited", "approval", "decided", "refused", "instruction", "released",
    "withdrawn", "claimed", "result", "undo_asked", "task_started", "task_ended", "task_stopped",
    "taken_back", "revoked", "approval_voided", "note", "grace_began", "granted", "grant_ended", "commented",
    "taken_over", "visited", "take_over_ended", "screen_after",
    "signed_in", "signed_out", "sign_in_link", "sign_in_link_failed", "exported",
    "enrolled", "enrollment_ended", "people_changed", "table_changed", "on_call_changed",
    "account_linked", "account_unlinked",
    "rule_proposed", "rule_learned", "rule_revoked", "autonomy_lost",
    "config_changed", "stop_set", "stop_lifted", "screenshots_expired", "seal_asked", "redis_rewound",
    "voided", "masked", "objected", "instruction_removed",
    "redeemed", "plan_proposed", "plan_stopped", "joined",
    "passkey_added", "passkey_confirmed", "passkey_removed", "passkey_notice_failed", "asserted", "signed",
]  # fmt: skip

# These have their secrets left out already. Masking by name would take a role or a column called `tokens`.
OF_THE_SETUP = ("config_changed", "people_changed", "table_changed", "on_call_changed")

# What is written is checked. What is read is not: in a rolling upgrade it may come from a later version.
if TYPE_CHECKING:
    _StoredType = EventType
else:
    _StoredType = str


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True):
    type: _StoredType
    at: float
    request: str | None = None
    agent: str | None = None
    by: str | None = None  # the person, where there is one
    via: str | None = None
    revision: int | None = None
    args_digest: str | None = None
    screenshot_digest: str | None = None
    config_digest: str | None = None
    detail: dict[str, Any] = {}
    args: dict[str, Any] | None = None  # what was approved, masked as on a card

    @property
    def new_picture(self) -> str | None:
        """The screenshot that this event brings into the record: the agent's, or the service's scan of it."""
        if self.type in ("scanned", "screen_after"):
            return str(self.detail.get("picture"))
        return self.screenshot_digest if self.type == "asked" else None


def read_event(text: bytes) -> Event | None:
    """None for what Handraise cannot have written. It is chained all the same, for `verify` to name."""
    try:
        return exact_json.decode(text, Event)
    except (DecodeError, ValueError, ArithmeticError, RecursionError):
        return None

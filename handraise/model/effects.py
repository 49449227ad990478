"""What a coding agent's call may do. The hook says it, and a config's `programs` may add to it."""

from typing import Literal, get_args

Effect = Literal[
    "read", "write", "run", "network", "publish", "destroy", "outside", "secret", "privilege", "unknown"
]
# shared: it changes what a team shares, as a release or a force push does. A signal of its own says so.
Mark = Literal[Effect, "shared"]

EFFECTS: tuple[str, ...] = get_args(Effect)
MARKS: tuple[str, ...] = get_args(Mark)


def listed(marks: set[str]) -> list[str]:
    """As `signals.effects` has them. A call with no other effect only reads."""
    return [each for each in EFFECTS if each in marks] or ["read"]

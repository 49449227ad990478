"""How every benchmark states what it should reach."""

import sys
from typing import NamedTuple


class Target(NamedTuple):
    what: str
    figure: float
    side: str  # "at most" or "at least"
    limit: float

    @property
    def is_met(self):
        return {"at most": self.figure <= self.limit, "at least": self.figure >= self.limit}[self.side]


def report(targets):
    """Print each, and end the process: with 1 if any was missed."""
    targets = [Target(*each) for each in targets]
    for each in targets:
        mark = "met   " if each.is_met else "MISSED"
        print(f"{mark} {each.what}: {each.figure:.4g} ({each.side} {each.limit})")
    sys.exit(not all(each.is_met for each in targets))

"""What each connector would otherwise work out for itself when it lays a card out."""

import re
from collections.abc import Sequence

from handraise.connectors.card import Card, Fact, Moment, Tone

# For a platform that has no coloured header.
SIGNS: dict[Tone, str] = {"waiting": "✋", "danger": "🔴", "yes": "✅", "no": "❌", "quiet": "⚪"}


def value_of(fact: Fact) -> str:
    return fact.value if fact.before is None else f"{fact.before} → {fact.value}"


def is_numbered(fact: Fact) -> bool:
    """An option, or an item of a batch or a plan. It reads as a line of a list, not as a row of a table."""
    return re.fullmatch(r"\d+(\. ?\w*)?", fact.label, re.ASCII) is not None and not (fact.code or fact.link)


def lead_of(fact: Fact) -> str:
    """What goes before its value, on one line."""
    if not is_numbered(fact):
        return f"{fact.label}: "
    return f"{fact.label} · " if " " in fact.label else f"{fact.label.rstrip('.')}. "


def code_of(fact: Fact) -> str:
    """For a code block. Inside one a line cannot pass for another fact, so a script gets its lines back."""
    text = fact.value if fact.before is None else f"{fact.before}\n→ {fact.value}"
    return text if "\n" in fact.value else text.replace(" ⏎ ", " ⏎\n")


def with_times(text: str, card: Card) -> list[str | Moment]:
    """A line of the deadline, the banner or the footer, split at its times."""
    times = {each.text: each for each in card.times}
    parts = re.split(f"({'|'.join(map(re.escape, times))})", text) if times else [text]
    return [times.get(part, part) for part in parts if part]


def footer_beside(card: Card, mentioned: Sequence[object]) -> list[str]:
    """The small print of a copy that shows these @-mentions. It names nobody a second time."""
    has_all = len(mentioned) == len(card.mention)
    return [line for line in card.footer if not (has_all and line == card.mention_line)]

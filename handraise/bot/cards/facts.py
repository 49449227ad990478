"""Arguments as the lines of a card: labelled, masked, and only then shortened."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from handraise.bot.config.model import Argument
from handraise.connectors.card import Fact
from handraise.core import exact_json
from handraise.core.case import Case
from handraise.core.language import Locale
from handraise.core.privacy.masking import HIDDEN, one_line, shorten, without_personal

_PLAIN = Argument()
# What a line costs beyond its text, in any platform's markup.
_LINE_COST = 40
_LONGEST_LINK = 500


def label_of(name: str, formats: Mapping[str, Argument], locale: Locale) -> str:
    label = formats.get(name, _PLAIN).label
    return one_line((label.get(locale) if isinstance(label, dict) else label) or name) or '""'


def value_text(value: Any, unit: str | None = None) -> str:
    if unit and exact_json.is_number(value):
        return f"{Decimal(value):,f} {unit}"
    if isinstance(value, Decimal):
        return f"{value:f}"
    return one_line(value if isinstance(value, str) and value.strip() else exact_json.dumps(value))


def earlier_values(case: Case) -> dict[str, Any]:
    """What each argument is compared with: the state before, else the earlier proposal, else the unedited."""
    edited = {
        name: old for name, old in case.request.args.items() if not exact_json.same(old, case.args[name])
    }
    return edited | (case.revised_args or {}) | case.request.before


def facts_of(
    values: Mapping[str, Any],
    formats: Mapping[str, Argument],
    locale: Locale,
    *,
    private: bool,
    earlier: Mapping[str, Any] | None = None,
) -> tuple[list[Fact], bool]:
    """The lines, and whether personal data in them was masked. Secrets must be masked already."""
    facts, masked = [], False
    earlier = earlier or {}
    for name in [*values, *(name for name in earlier if name not in values)]:
        style = formats.get(name, _PLAIN)
        pair = [values.get(name), earlier.get(name)]
        is_amount = style.unit and all(each is None or exact_json.is_number(each) for each in pair)
        shown = pair if private or not style.mask or is_amount else without_personal(pair)
        label = label_of(name, formats, locale)
        safe_label = label if private else without_personal(label)
        masked |= shown != pair or safe_label != label
        value = value_text(shown[0], style.unit) if name in values else "—"
        changed = name in earlier and not (name in values and exact_json.same(*pair))
        link = style.link and style.link.replace("{}", quote(value_text(pair[0]), safe=""))
        linked = (
            link and name in values and shown == pair and HIDDEN not in value and len(link) <= _LONGEST_LINK
        )
        facts.append(
            Fact(
                safe_label,
                value,
                value_text(shown[1], style.unit) if changed else None,
                link if linked else None,
            )
        )
    return facts, masked


def size_of(facts: list[Fact]) -> int:
    return sum(
        len(f"{each.label}{each.value}{each.before or ''}{each.link or ''}".encode()) + _LINE_COST
        for each in facts
    )


def fit(facts: list[Fact], room: int, most_lines: int) -> tuple[list[Fact], bool]:
    """The lines within `room`, and whether any had to be cut. Long values give way first."""
    kept = (
        facts[: max(1, min(most_lines, room // (3 * _LINE_COST)))]
        if size_of(facts) > room
        else facts[:most_lines]
    )
    longest = room
    while size_of(kept) > room and longest > 16:
        longest = longest * 3 // 4
        kept = [
            replace(
                each,
                label=shorten(each.label, longest),
                value=shorten(each.value, longest),
                before=each.before and shorten(each.before, longest),
                link=None,
            )
            for each in kept
        ]
    shown = [(each.label, each.value, each.before) for each in kept]
    return kept, shown != [(each.label, each.value, each.before) for each in facts]

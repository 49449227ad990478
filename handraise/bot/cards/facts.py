"""Arguments as the lines of a card: labelled, masked, and only then shortened."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args
from urllib.parse import quote

from msgspec.structs import replace

from handraise.bot.config.model import Argument
from handraise.bot.directory.setup import Setup
from handraise.connectors.card import Fact
from handraise.model.case import Case
from handraise.privacy.masking import HIDDEN, without_personal
from handraise.privacy.shown import Line, Style, argument_lines, change_texts, shown_whole, value_text
from handraise.util import exact_json
from handraise.util.i18n import Locale, translate
from handraise.util.text import shorten

Formats = Mapping[str, Argument]

_PLAIN = Argument()
# What a line costs beyond its text, in any platform's markup.
_LINE_COST = 40
_LONGEST_LINK = 500
_CODE_NAMES = {"command", "commands", "cmd", "script", "shell", "sql", "query", "statement", "diff", "patch"}


def formats_of(setup: Setup, case: Case) -> Formats:
    """The config's, with a mark on each argument that the call leaves out, and that nobody has changed."""
    request = case.request
    formats = dict(setup.config.actions.get(request.action, {}))
    for name, value in request.args.items() if request.defaults else ():
        inner = [each.removeprefix(f"{name}.") for each in request.defaults if each.startswith(f"{name}.")]
        if not exact_json.same(value, case.args.get(name)) or not (inner or name in request.defaults):
            continue
        labels, style = {}, formats.get(name, _PLAIN)
        for locale in get_args(Locale):
            label = styles_of({name: style}, locale)[name].label or name
            labels[locale] = (
                translate(
                    locale, "{name} (not sent, so the default: {parts})", name=label, parts=", ".join(inner)
                )
                if inner
                else translate(locale, "{name} (not sent, so the default)", name=label)
            )
        formats[name] = style.model_copy(update={"label": labels})
    return formats


def styles_of(formats: Formats, locale: Locale) -> dict[str, Style]:
    return {
        name: Style(each.label.get(locale) if isinstance(each.label, dict) else each.label, each.unit)
        for name, each in formats.items()
    }


def is_whole(case: Case, formats: Formats, locale: Locale, drawn: Iterable[Fact | Line]) -> bool:
    """What `shown_whole` says of a masked case."""
    lines = (Line(each.label, each.value, each.before) for each in drawn)
    return shown_whole(lines, case.request, case.args, earlier_values(case), styles_of(formats, locale))


def earlier_values(case: Case) -> dict[str, Any]:
    """What each argument is compared with: the state before, else the earlier proposal, else the unedited."""
    edited = {
        name: old for name, old in case.request.args.items() if not exact_json.same(old, case.args[name])
    }
    return edited | (case.revised_args or {}) | case.request.before


def facts_of(
    values: Mapping[str, Any],
    formats: Formats,
    locale: Locale,
    *,
    private: bool,
    earlier: Mapping[str, Any] | None = None,
) -> list[Fact]:
    """Unless `private`, with personal data masked. Secrets must be masked already."""

    def discreet(fields: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: each if private else _discreet(name, each, formats.get(name, _PLAIN))
            for name, each in fields.items()
        }

    earlier, styles = earlier or {}, styles_of(formats, locale)
    whole, facts = argument_lines(values, earlier, styles), []
    shown, shown_earlier = discreet(values), discreet(earlier)
    for name, line in whole.items():
        style = formats.get(name, _PLAIN)
        is_same = name in values and exact_json.same(values[name], earlier.get(name))
        value, before = change_texts(name, shown, {} if is_same else shown_earlier, style.unit)
        link = style.link and style.link.replace("{}", quote(value_text(values.get(name)), safe=""))
        is_true = name in values and (value, before) == line[1:] and HIDDEN not in value
        linked = link and is_true and len(link) <= _LONGEST_LINK
        facts.append(
            Fact(
                line.label if private else without_personal(line.label),
                value,
                before,
                link if linked else None,
                "\n" in value or (name.casefold() in _CODE_NAMES if style.code is None else style.code),
            )
        )
    return facts


def _discreet(name: str, value: Any, style: Argument) -> Any:
    is_amount = style.unit and exact_json.is_number(value)
    return without_personal(value, name) if style.mask and not is_amount else value


def size_of(facts: list[Fact]) -> int:
    return sum(
        len(f"{each.label}{each.value}{each.before or ''}{each.link or ''}".encode()) + _LINE_COST
        for each in facts
    )


def fit(facts: list[Fact], room: int, most_lines: int) -> list[Fact]:
    """The lines within `room`. Long values give way first."""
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
    return kept

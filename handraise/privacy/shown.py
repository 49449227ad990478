"""Was it shown whole? A surface may offer a yes only where this says so of what it drew."""

from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from handraise.model.form import Field, as_text, form_fields
from handraise.model.kinds import kind_of
from handraise.model.request import Request, options_of
from handraise.privacy.invisible import one_line, visible
from handraise.util import exact_json
from handraise.util.diffs import is_diff, unified_diff


class Line(NamedTuple):
    """Something that a person reads. A title has no label, and an option has its number."""

    label: str
    value: str
    before: str | None = None


class Style(NamedTuple):
    """How the config has an argument written."""

    label: str | None = None
    unit: str | None = None


def shown_whole(
    drawn: Iterable[Line],
    request: Request,
    args: Mapping[str, Any],
    earlier: Mapping[str, Any],
    styles: Mapping[str, Style],
) -> bool:
    """Whether `drawn` holds all that a yes would cover, with nothing cut, masked or left out.

    Secrets are the exception. Nobody is ever shown one, so the request comes here with them masked.
    """
    needed = [
        title_line(request),
        *argument_lines(args, earlier, styles).values(),
        *option_lines(request),
        *form_lines(request, styles).values(),
    ]
    # Only a request's page has room for its attachment.
    return request.attachment is None and not Counter(needed) - Counter(drawn)


def title_line(request: Request) -> Line:
    return Line("", one_line(request.title))


def argument_lines(
    values: Mapping[str, Any], earlier: Mapping[str, Any], styles: Mapping[str, Style]
) -> dict[str, Line]:
    """By name. `earlier` holds what they are compared with, and one that has gone since gets a line too."""
    lines = {}
    for name in [*values, *(name for name in earlier if name not in values)]:
        label, unit = styles.get(name, Style())
        changed = name in earlier and not (name in values and exact_json.same(values[name], earlier[name]))
        lines[name] = Line(
            one_line(label or name) or '""', *change_texts(name, values, earlier if changed else {}, unit)
        )
    return lines


def change_texts(
    name: str, values: Mapping[str, Any], earlier: Mapping[str, Any], unit: str | None
) -> tuple[str, str | None]:
    """A value, and what it was. Only a line diff has line breaks, and a text of several lines becomes one."""
    value, before = values.get(name), earlier.get(name)
    if isinstance(value, str) and isinstance(before, str) and "\n" in value + before:
        return visible(unified_diff(before, value)), None
    if is_diff(value) and name not in earlier:
        return visible(str(value)), None
    return value_text(value, unit) if name in values else "—", value_text(
        before, unit
    ) if name in earlier else None


def option_lines(request: Request) -> list[Line]:
    return [Line(str(number), value_text(each.label)) for number, each in enumerate(options_of(request), 1)]


def form_lines(request: Request, styles: Mapping[str, Style]) -> dict[str, Line]:
    """By name: what each field of a form is called, and what it holds or offers at first."""
    lines = {}
    for field in form_fields(request.form) if kind_of(request).has_form else []:
        offered = field.choices or [prefilled(request, field)]
        lines[field.name] = Line(field_label(field, styles), one_line(" | ".join(map(as_text, offered))))
    return lines


def prefilled(request: Request, field: Field) -> Any:
    suggested = (kind_of(request).has_form and request.suggested) or {}
    return None if field.secret else suggested.get(field.name, field.default)


def field_label(field: Field, styles: Mapping[str, Style]) -> str:
    own = field.label != field.name
    return one_line(field.label if own else styles.get(field.name, Style()).label or field.name) or '""'


def value_text(value: Any, unit: str | None = None) -> str:
    if unit and exact_json.is_number(value):
        return f"{Decimal(value):,f} {unit}"
    if isinstance(value, Decimal):
        return f"{value:f}"
    return one_line(value if isinstance(value, str) and value.strip() else exact_json.dumps(value))

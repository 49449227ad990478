"""The fields that a person fills in: an `input` form, or the editable arguments of an approval."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, Literal

import msgspec
from msgspec import Struct

from handraise.model.request import Request, bounds_of
from handraise.util import exact_json, limits
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid, invalid_fields

FieldType = Literal["text", "integer", "number", "boolean", "enum", "date", "json"]


class Field(Struct, frozen=True):
    name: str
    label: str
    type: FieldType
    required: bool = True
    default: Any = None
    hint: str = ""
    choices: tuple[Any, ...] = ()
    secret: bool = False
    minimum: Decimal | None = None
    maximum: Decimal | None = None
    above: Decimal | None = None
    below: Decimal | None = None
    min_length: int = 0
    max_length: int | None = None
    pattern: str | None = None
    is_email: bool = False


class _Property(Struct, rename="camel"):
    type: str | None = None
    title: str = ""
    description: str = ""
    format: str = ""
    enum: list[Any] | None = None
    default: Any = None
    write_only: bool = False
    minimum: Decimal | None = None
    maximum: Decimal | None = None
    exclusive_minimum: Decimal | None = None
    exclusive_maximum: Decimal | None = None
    min_length: int = 0
    max_length: int | None = None
    pattern: str | None = None


class _Schema(Struct):
    properties: dict[str, _Property]
    required: list[str] = []


_TYPES: dict[str | None, FieldType] = {
    "string": "text",
    "integer": "integer",
    "number": "number",
    "boolean": "boolean",
}
_EMAIL = re.compile(r"[^\s@,;<>]{1,64}@(?:[^\s@,;<>.]{1,63}\.){1,10}[^\s@,;<>.]{2,63}")
_FLAT = "A form is a flat JSON Schema of text, number, boolean, enum and date properties."


def is_secret(spec: Mapping[str, Any]) -> bool:
    """Of a field's JSON Schema."""
    return bool(spec.get("writeOnly")) or spec.get("format") == "password"


def form_fields(form: Any) -> list[Field]:
    try:
        schema = msgspec.convert(form, _Schema)
    except msgspec.ValidationError as error:
        raise invalid(f"form: {error}. {_FLAT}") from None
    if not 0 < len(schema.properties) <= limits.FORM_FIELDS:
        raise invalid(f"A form has 1 to {limits.FORM_FIELDS} fields; this has {len(schema.properties)}.")
    return [_field(name, each, name in schema.required) for name, each in schema.properties.items()]


def _field(name: str, spec: _Property, required: bool) -> Field:
    kind: FieldType
    if spec.enum is not None:
        kind = "enum"
        if not 0 < len(spec.enum) <= limits.OPTIONS or any(isinstance(v, dict | list) for v in spec.enum):
            raise invalid(f"form field {name!r}: an enum lists 1 to {limits.OPTIONS} plain values.")
    elif spec.type == "string" and spec.format == "date":
        kind = "date"
    elif spec.type in _TYPES:
        kind = _TYPES[spec.type]
    else:
        raise invalid(f"form field {name!r} has type {spec.type!r}. {_FLAT}")
    if spec.write_only and spec.default is not None:
        raise invalid(f"form field {name!r} is secret, and a default would be stored. Remove the default.")
    if spec.pattern is not None:
        _matches(spec.pattern, "")
    check_bounds(name, spec.minimum, spec.maximum, spec.exclusive_minimum, spec.exclusive_maximum)
    return Field(
        name,
        spec.title or name,
        kind,
        required=required,
        default=spec.default,
        hint=spec.description,
        choices=tuple(spec.enum or ()),
        secret=is_secret({"writeOnly": spec.write_only, "format": spec.format}),
        minimum=spec.minimum,
        maximum=spec.maximum,
        above=spec.exclusive_minimum,
        below=spec.exclusive_maximum,
        min_length=spec.min_length,
        max_length=spec.max_length,
        pattern=spec.pattern,
        is_email=spec.format == "email",
    )


def can_be_typed(fields: Sequence[Field]) -> bool:
    """Whether words in a chat can answer this form. A secret typed there would stay there."""
    return len(fields) == 1 and not fields[0].secret


def check_bounds(name: str, *numbers: Decimal | None) -> None:
    if not all(exact_json.is_sane(number) for number in numbers if number is not None):
        raise invalid(f"The bounds of {name!r} must be finite numbers.")


def _matches(pattern: str, text: str) -> bool:
    # Pydantic's engine runs in linear time, so an agent's pattern cannot stall the service.
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python(text)
    except SchemaError:
        raise invalid(
            f"form: the pattern {pattern!r} is invalid, or uses look-around. Simplify it."
        ) from None


def edit_fields(request: Request, args: Mapping[str, Any]) -> list[Field]:
    """One field per editable argument, holding its value in `args`. An edit keeps the agent's type."""
    fields = []
    for name, bounds in bounds_of(request).items():
        original = request.args[name]
        kind: FieldType
        if isinstance(original, bool):
            kind = "boolean"
        elif exact_json.is_number(original):
            kind = bounds.type or ("integer" if isinstance(original, int) else "number")
        else:
            kind = "json" if isinstance(original, dict | list) else "text"
        fields.append(
            Field(
                name,
                name,
                kind,
                required=kind != "text",
                default=args[name],
                minimum=bounds.minimum,
                maximum=bounds.maximum,
            )
        )
    return fields


def checked_values(fields: Sequence[Field], values: Mapping[str, Any]) -> dict[str, Any]:
    """The answer to a form, or a Problem with an error at each bad field.

    A field that is left out gets its default. One that is null or blank was cleared, and never does.
    """
    known = {field.name for field in fields}
    errors = {name: Phrase("There is no such field.") for name in values if name not in known}
    result = {}
    for field in fields:
        value = values.get(field.name, field.default)
        if value is None or (isinstance(value, str) and not value.strip() and value not in field.choices):
            if field.required:
                errors[field.name] = Phrase("This is required.")
            elif field.default is not None:
                # Said outright, since whoever reads the answer would take silence for the default.
                result[field.name] = "" if field.type == "text" and not fault(field, "") else None
        elif error := fault(field, value):
            errors[field.name] = error
        else:
            result[field.name] = normal(field, value)
    if errors:
        raise invalid_fields(errors)
    return result


def normal(field: Field, value: Any) -> Any:
    return int(value) if field.type == "integer" else value


def fault(field: Field, value: Any) -> Phrase | None:
    match field.type:
        case "integer" | "number":
            return _number_fault(field, value)
        case "boolean" if not isinstance(value, bool):
            return Phrase("Answer yes or no.")
        case "enum" if not any(exact_json.same(value, choice) for choice in field.choices):
            return Phrase("Pick one of: {choices}.", choices=", ".join(map(as_text, field.choices)))
        case "date" if not isinstance(value, str) or _read_date(value) != value:
            return Phrase("Enter a date such as 2026-03-31.")
        case "json" if type(value) is not type(field.default):
            return Phrase("Enter JSON of the same shape as before.")
        case "text":
            return _text_fault(field, value)
    return None


def _number_fault(field: Field, value: Any) -> Phrase | None:
    if not exact_json.is_number(value):
        return Phrase("Enter a number, such as 1500 or 1500.50.")
    if field.type == "integer" and value != int(value):
        return Phrase("Enter a whole number.")
    if field.minimum is not None and value < field.minimum:
        return Phrase("Enter {limit} or more.", limit=field.minimum)
    if field.maximum is not None and value > field.maximum:
        return Phrase("Enter {limit} or less.", limit=field.maximum)
    if field.above is not None and value <= field.above:
        return Phrase("Enter more than {limit}.", limit=field.above)
    if field.below is not None and value >= field.below:
        return Phrase("Enter less than {limit}.", limit=field.below)
    return None


def _text_fault(field: Field, value: Any) -> Phrase | None:
    if not isinstance(value, str):
        return Phrase("Enter text.")
    if len(value) < field.min_length:
        return Phrase("Enter at least {limit} characters.", limit=field.min_length)
    if field.max_length is not None and len(value) > field.max_length:
        return Phrase("Enter at most {limit} characters.", limit=field.max_length)
    if field.is_email and not _EMAIL.fullmatch(value):
        return Phrase("Enter an email address, such as mei@example.com.")
    if field.pattern is not None and not _matches(field.pattern, value):
        # Few people read a regular expression, so the field's own description has to explain it.
        return Phrase("This is not in the form that the agent asked for.")
    return None


def as_text(value: Any) -> str:
    """A value as it stands in an input box. `from_text` reads it back."""
    if isinstance(value, str):
        return value
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "" if value is None else exact_json.dumps(value)


# Commas count only as thousands marks: "1,50" could be 1.5 or a slip, so it is refused.
_NUMBER = re.compile(r"[+-]?((\d{1,3}(,\d{3})+|\d+)(\.\d+)?|\.\d+)", re.ASCII)
_DATE = re.compile(r"(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})日?")
_BOOLEANS = {"true": True, "yes": True, "是": True, "false": False, "no": False, "否": False}


def from_text(field: Field, text: str) -> Any:
    """What a person typed, as the field's type. Text that does not fit stays text, for `fault` to name."""
    if field.type == "text":
        return text.strip() if field.is_email else text.replace("\r\n", "\n")
    plain = unicodedata.normalize("NFKC", text).strip()
    match field.type:
        case "integer" | "number" if _NUMBER.fullmatch(plain) and len(plain) < limits.NUMBER_DIGITS:
            return Decimal(plain.replace(",", ""))
        case "boolean":
            return _BOOLEANS.get(plain.lower(), plain)
        case "enum":
            return next((choice for choice in field.choices if as_text(choice) == text), plain)
        case "date":
            return _read_date(plain) or plain
        case "json":
            try:
                return exact_json.parse(text, object)
            except Problem:
                return text
    return plain


def _read_date(text: str) -> str | None:
    found = _DATE.fullmatch(text)
    try:
        return date(*map(int, found.groups())).isoformat() if found else None
    except ValueError:
        return None

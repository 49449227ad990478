"""What is wrong with a config, and where."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError

from handraise.util.spelling import nearest

Place = Sequence[str | int]


class Fault(NamedTuple):
    place: Place
    message: str


class ConfigError(Exception):
    """One line per fault: the file, the line, the cause and the fix."""


def faults_of(error: ValidationError, model: type[BaseModel], within: Place = ()) -> Iterator[Fault]:
    for each in error.errors():
        place, value, context = each["loc"], each["input"], each.get("ctx", {})
        match each["type"]:
            case "extra_forbidden":
                message = f"unknown key; {nearest(str(place[-1]), _keys(model, place[:-1]))}"
            case "missing":
                message = f"the key {place[-1]!r} is missing; add it"
            case "literal_error" if isinstance(value, str):
                choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
                message = f"{value!r} is not allowed; {nearest(value, choices)}"
            case "string_type" if not isinstance(value, dict | list | None):
                message = "this must be text; put it in quotes"
            case "string_pattern_mismatch":
                kind = (
                    "one email address" if place[-1] == "email" else "an address such as https://example.com"
                )
                message = f"{value!r} is not {kind}"
            case "zoneinfo_str":
                from zoneinfo import available_timezones

                message = f"unknown time zone {value!r}; {nearest(str(value), available_timezones())}"
            case _:
                message = each["msg"].removeprefix("Value error, ")
        yield Fault((*within, *place), message)


def _keys(model: type[BaseModel], place: Place) -> list[str]:
    """The keys that the section at `place` takes."""
    for part in place:
        field = model.model_fields.get(str(part))
        model = (field and _section(field.annotation)) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _section(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section, get_args(annotation))), None)

"""The arguments that a tool will get, as a card shows them. What a model sent may be something else."""

import dataclasses
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from handraise.model.request import Bounds
from handraise.util import exact_json

Schema = Mapping[str, Any]
# From what a model sent to what the tool gets. Raises ValueError if the tool would not take it.
Reader = Callable[[dict[str, Any]], dict[str, Any]]


def plain(value: Any) -> Any:
    """A validated value as JSON. Pydantic's own dump would leave out or rewrite fields as a model says."""
    from pydantic import BaseModel, RootModel
    from pydantic_core import to_jsonable_python

    if isinstance(value, RootModel):
        return plain(value.root)
    if isinstance(value, BaseModel) or hasattr(value, "__fields_set__"):  # the second is Pydantic 1's
        return plain(dict(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: plain(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(plain(name)): plain(item) for name, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=exact_json.encode)  # their order differs between processes
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float | Decimal) and not math.isfinite(value):
        return str(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, Decimal):
        return value
    return to_jsonable_python(value, serialize_unknown=True, bytes_mode="base64")


def with_defaults(schema: Schema, args: dict[str, Any]) -> dict[str, Any]:
    """For a tool known only by its JSON Schema. Raises ValueError for an argument that it does not name.

    Most tools drop such an argument in silence, so `dryRun: true` on a card could be a real run.
    """
    filled: dict[str, Any] = _fill(schema, schema, args, "")
    return filled


def defaults_in(schema: Schema, sent: dict[str, Any]) -> list[str]:
    """The paths that `with_defaults` fills in."""
    try:
        return list(added_paths(sent, with_defaults(schema, sent)))
    except ValueError:
        return []


def added_paths(sent: Any, filled: Any, path: str = "") -> Iterator[str]:
    if isinstance(filled, dict):
        for name, value in filled.items():
            yield from added_paths(sent[name], value, f"{path}{name}.") if name in sent else [path + name]
    elif isinstance(filled, list):
        for index, pair in enumerate(zip(sent, filled, strict=True)):
            yield from added_paths(*pair, f"{path}{index}.")


def without_defaults(edited: Any, shown: Any, defaults: Collection[str], path: str) -> Any:
    """An edited value, without the defaults inside it that were only shown and that nobody changed."""
    if isinstance(edited, dict) and isinstance(shown, dict):
        return {
            name: without_defaults(value, shown.get(name), defaults, f"{path}.{name}")
            for name, value in edited.items()
            if not (f"{path}.{name}" in defaults and exact_json.same(value, shown.get(name)))
        }
    if isinstance(edited, list) and isinstance(shown, list):
        # Items may have moved, so each is held against the one that it still equals, if any does.
        places = [shown.index(item) if item in shown else index for index, item in enumerate(edited)]
        return [
            without_defaults(item, shown[at], defaults, f"{path}.{at}") if at < len(shown) else item
            for item, at in zip(edited, places, strict=True)
        ]
    return edited


def as_written(read: Any, written: Any, in_list: bool = False) -> Any:
    """What a tool read, without the defaults that it gave to list items which a person wrote."""
    if isinstance(read, dict) and isinstance(written, dict):
        return {
            name: as_written(value, written.get(name), in_list)
            for name, value in read.items()
            if name in written or not in_list
        }
    if isinstance(read, list) and isinstance(written, list) and len(read) == len(written):
        return [as_written(item, own, True) for item, own in zip(read, written, strict=True)]
    return read


def _fill(root: Schema, spec: Any, value: Any, path: str, within: tuple[int, ...] = ()) -> Any:
    """`within` are the schemas whose defaults this value is part of, since one may refer to itself."""
    if not isinstance(value, dict | list):
        return value
    forms = list(_forms(root, spec, set()))
    if isinstance(value, list):
        items = {"anyOf": [each["items"] for each in forms if "items" in each]}
        return [_fill(root, items, item, f"{path}{index}.", within) for index, item in enumerate(value)]
    named = [each for each in forms if isinstance(each.get("properties"), dict)]
    if not named:
        return value
    known = {name for each in named for name in each["properties"]}
    takes_any = any(each.get("additionalProperties") not in (None, False) for each in forms)
    takes_any |= any("patternProperties" in each for each in forms) or bool(path and not known)
    if not takes_any and (unknown := value.keys() - known):
        there = ", ".join(sorted(known)) or "none"
        raise ValueError(f"{path}{min(unknown)} is no argument of this tool (there are: {there})")
    filled = {}
    for name, item in value.items():
        specs = [each["properties"][name] for each in named if name in each["properties"]]
        filled[name] = _fill(root, {"anyOf": specs}, item, f"{path}{name}.", within)
    # Of several forms, nobody can say whose defaults hold. A default of null means "left out".
    for name, each in named[0]["properties"].items() if len(named) == 1 else ():
        if name not in filled and isinstance(each, dict) and each.get("default") is not None:
            filled[name] = each["default"]
            # With the defaults inside it, or the card could not be edited without hiding them.
            if id(each) not in within:
                with suppress(ValueError):
                    filled[name] = _fill(root, each, filled[name], f"{path}{name}.", (*within, id(each)))
    return filled


def _forms(root: Schema, spec: Any, seen: set[int]) -> Iterator[Schema]:
    """A schema, and each that it refers to or combines."""
    if not isinstance(spec, Mapping) or id(spec) in seen:
        return
    seen.add(id(spec))
    yield spec
    if str(spec.get("$ref")).startswith("#"):
        target: Any = root
        for name in spec["$ref"].split("/")[1:]:
            target = target.get(name) if isinstance(target, Mapping) else None
        yield from _forms(root, target, seen)
    for keyword in ("anyOf", "oneOf", "allOf"):
        for each in spec.get(keyword, ()):
            yield from _forms(root, each, seen)


def bounds_in(schema: Schema, args: Mapping[str, Any]) -> dict[str, Bounds]:
    """What a tool's JSON Schema allows for each argument, so that a person is told while typing."""
    properties = schema.get("properties", {})
    return {name: _bounds(schema, properties[name], args[name]) for name in args if name in properties}


def _bounds(root: Schema, spec: Any, value: Any) -> Bounds:
    numeric = [each for each in _forms(root, spec, set()) if each.get("type") in ("integer", "number")]
    if len(numeric) != 1 or not exact_json.is_number(value):
        return Bounds()
    (spec,) = numeric
    limits = (spec.get(side.lower(), spec.get(f"exclusive{side}")) for side in ("Minimum", "Maximum"))
    lowest, highest = (Decimal(str(each)) if exact_json.is_number(each) else None for each in limits)
    return Bounds(lowest, highest, spec["type"])


def as_a_model_sends(value: Any) -> Any:
    """Fractions as floats, which is what frameworks expect, unless that would change the number."""
    if isinstance(value, dict):
        return {name: as_a_model_sends(item) for name, item in value.items()}
    if isinstance(value, list):
        return [as_a_model_sends(item) for item in value]
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        return int(value)
    return float(value) if isinstance(value, Decimal) and Decimal(str(float(value))) == value else value


def shown(read: Reader, sent: dict[str, Any]) -> dict[str, Any]:
    """What goes on the card. A call that the tool does not take is shown as it was sent, and never runs."""
    try:
        return read(sent)
    except ValueError:
        return sent


def faults_in(error: ValueError) -> str:
    if not hasattr(error, "errors"):
        return str(error)
    # Pydantic's own message quotes the input, which the card may have masked.
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())

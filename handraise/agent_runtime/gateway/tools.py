"""The server's tools, as it lists them. The gateway asks for itself, since a client need not."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from fractions import Fraction
from functools import cache, cached_property, reduce
from operator import getitem
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import ValidationError, best_match
from jsonschema.validators import extend, validator_for
from referencing import Registry

from handraise.agent_runtime.adapters.arguments import as_a_model_sends, bounds_in, with_defaults
from handraise.agent_runtime.gateway import messages
from handraise.agent_runtime.gateway.messages import Fault, Message, part
from handraise.agent_runtime.gateway.upstream import Upstream
from handraise.model.request import TOOL_HINTS, Bounds
from handraise.util import exact_json, limits
from handraise.util.text import shorten

SCHEDULING = "wait_for_previous"  # Gemini CLI adds it to every tool, for its own use
_DESCRIPTION_BYTES = 1000
_MOST_ROUNDS = 3  # of text within text
_FRESH_SECONDS = 60
_MOST_PAGES = 1000


class Tool:
    def __init__(self, definition: dict[str, Any]) -> None:
        """`definition` is empty for a tool that the server does not list."""
        self.definition = definition
        self.schema = part(definition, "inputSchema")

    @property
    def signals(self) -> dict[str, bool]:
        given = part(self.definition, "annotations")
        hints = {name: given[name] for name in TOOL_HINTS if isinstance(given.get(name), bool)}
        return TOOL_HINTS | hints | {"listed": bool(self.definition)}

    @property
    def description(self) -> str:
        return shorten(str(self.definition.get("description") or "").strip(), _DESCRIPTION_BYTES)

    def meant(self, sent: dict[str, Any]) -> dict[str, Any]:
        """What the server is to get. Models write "[1, 2]" for a list and "5" for 5, as servers allow."""
        if isinstance(sent.get(SCHEDULING), bool) and SCHEDULING not in part(self.schema, "properties"):
            sent = {name: value for name, value in sent.items() if name != SCHEDULING}
        converted = sent
        with suppress(Exception):  # anybody's schema
            for _ in range(_MOST_ROUNDS):
                errors = list(self._validator.iter_errors(as_a_model_sends(converted)))
                if not errors:
                    exact_json.check_plain(converted, "A call")
                    return converted
                converted = deepcopy(converted)
                for *path, name in set(_misplaced_texts(errors)):
                    holder = reduce(getitem, path, converted)
                    with suppress(ValueError):
                        holder[name] = exact_json.loads(holder[name])
        return sent

    def read(self, sent: dict[str, Any]) -> dict[str, Any]:
        """The arguments as they are shown. Raises ValueError if the schema does not allow them."""
        args = with_defaults(self.schema, sent)
        if self._fault(args):
            if fault := self._fault(sent):
                raise ValueError(fault)
            return sent  # its own defaults do not fit its schema
        return args

    def editable(self, args: dict[str, Any]) -> dict[str, Bounds]:
        if self._fault(args) is None:
            return {}
        return dict(list(bounds_in(self.schema, args).items())[: limits.FORM_FIELDS])

    def _fault(self, args: dict[str, Any]) -> str | None:
        """Empty if they fit, and None if the schema cannot be used."""
        try:
            error = best_match(self._validator.iter_errors(as_a_model_sends(args)))
        except Exception:  # anybody's schema: a remote reference, another dialect of pattern, a mistake
            return None
        if error is None:
            return ""
        # Not its message, which quotes the value, and the card may have masked that.
        where = ".".join(map(str, error.absolute_path)) or "the arguments"
        return f"{where} must satisfy {error.validator}: {shorten(str(error.validator_value), 300)}"

    @cached_property
    def _validator(self) -> Any:
        return _validator_of(self.schema)

    def fits_output(self, value: Any) -> bool:
        try:
            return bool(
                _validator_of(part(self.definition, "outputSchema")).is_valid(as_a_model_sends(value))
            )
        except Exception:
            return False


def _misplaced_texts(errors: Iterable[ValidationError]) -> Iterator[tuple[Any, ...]]:
    for error in errors:
        if isinstance(error.instance, str) and error.validator in ("type", "enum", "const", "anyOf", "oneOf"):
            yield tuple(error.absolute_path)
        else:
            yield from _misplaced_texts(error.context or ())


def _multiple_of(validator: Any, step: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    """Exactly: in binary, 19.99 is no multiple of 0.01."""
    if exact_json.is_number(value) and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("not a multiple")


@cache
def _exact(dialect: Any) -> Any:
    return extend(dialect, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]


def _validator_of(schema: dict[str, Any]) -> Any:
    schema = as_a_model_sends(schema)
    dialect = _exact(validator_for(schema, Draft202012Validator))
    schema.pop("$schema", None)  # or a reference to the root would go back to the library's own class
    # An empty registry, or a reference would be fetched from wherever the server says.
    return dialect(schema, registry=Registry())


class Tools:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._known: dict[str, Tool] = {}
        self._read_at = -float("inf")
        self._lock = asyncio.Lock()
        upstream.on_tools_changed = self.forget

    def forget(self) -> None:
        self._read_at = -float("inf")

    async def find(self, call: Message, name: str | None = None) -> Tool:
        """The tool of this call, or another of the same server."""
        name = name or call["params"]["name"]
        async with self._lock:
            if name not in self._known or time.monotonic() > self._read_at + _FRESH_SECONDS:
                started = time.monotonic()
                self._known, self._read_at = await self._list(call), started
        return self._known.get(name) or Tool({})

    async def _list(self, call: Message) -> dict[str, Tool]:
        params: dict[str, Any] = {}
        found: dict[str, Tool] = {}
        for _ in range(_MOST_PAGES):
            request = messages.own_request(call, "tools/list", **params)
            reply = await self._upstream.request(request, lambda message: None)
            if error := part(reply, "error"):
                raise Fault(
                    error.get("code", messages.INTERNAL_ERROR), str(error.get("message")), error.get("data")
                )
            page = part(reply, "result")
            found |= {str(part(each).get("name")): Tool(part(each)) for each in page.get("tools") or ()}
            if not page.get("nextCursor"):
                break
            params = params | {"cursor": page["nextCursor"]}
        return found

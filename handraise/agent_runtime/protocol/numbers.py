"""JSON has one kind of number, and Python three. This gives each back as the kind that it was sent as."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from handraise.util.exact_json import encode, is_number, loads, same

_MARK = "$handraise"
_FORMAT = 1


def like(original: Any, value: Any) -> Any:
    """`value`, which may be a person's edit of `original`, with the original's kinds of number."""
    if isinstance(original, dict) and isinstance(value, dict):
        return {key: like(original.get(key), item) for key, item in value.items()}
    if isinstance(original, list | tuple) and isinstance(value, list):
        # An item that a person added is taken to be like the last.
        items = [like(original[min(i, len(original) - 1)], v) if original else v for i, v in enumerate(value)]
        return tuple(items) if isinstance(original, tuple) else items
    if is_number(value) and isinstance(original, float):
        return float(value)
    if is_number(value) and isinstance(original, Decimal):
        return Decimal(value)
    return value


def changed(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """The names whose values differ as JSON: 19.99 is Decimal("19.99"), and 1 is not True."""
    old, new = loads(encode([before, after]))
    return [name for name in old | new if not (name in old and name in new and same(old[name], new[name]))]


def pack(args: dict[str, Any], checkpoint: Any) -> Any:
    """The checkpoint as it is stored. A later process has no original to go by, so it may carry a note."""
    numbers = list(_numbers([args, checkpoint]))
    misread = any(isinstance(n, float) or (isinstance(n, Decimal) and str(n) == str(int(n))) for n in numbers)
    if checkpoint is None or not (misread or (isinstance(checkpoint, dict) and _MARK in checkpoint)):
        return checkpoint
    kinds = "".join("f" if isinstance(n, float) else "d" if isinstance(n, Decimal) else "i" for n in numbers)
    return {_MARK: _FORMAT, "numbers": kinds, "checkpoint": checkpoint}


def unpack(args: dict[str, Any], stored: Any) -> tuple[dict[str, Any], Any]:
    """The arguments and the checkpoint as they were given to `pack`."""
    if not (isinstance(stored, dict) and stored.get(_MARK) == _FORMAT):
        return args, stored
    args, checkpoint = _restore([args, stored["checkpoint"]], iter(stored["numbers"]))
    return args, checkpoint


def _numbers(value: Any) -> Iterator[int | float | Decimal]:
    if isinstance(value, dict):
        for key in sorted(value):
            yield from _numbers(value[key])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _numbers(item)
    elif is_number(value):
        yield value


def _restore(value: Any, kinds: Iterator[str]) -> Any:
    if isinstance(value, dict):
        restored = {key: _restore(value[key], kinds) for key in sorted(value)}
        return {key: restored[key] for key in value}
    if isinstance(value, list):
        return [_restore(item, kinds) for item in value]
    if not is_number(value):
        return value
    kind = next(kinds, "i")
    return float(value) if kind == "f" else Decimal(value) if kind == "d" else value

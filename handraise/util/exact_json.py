"""JSON in which money is exact: a fraction is read as a Decimal, and a Decimal written as a number."""

import hashlib
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar, cast

import msgspec

from handraise.util import limits
from handraise.util.problem import Problem, invalid, too_large

T = TypeVar("T")

_encoder = msgspec.json.Encoder(decimal_format="number")
_sorting_encoder = msgspec.json.Encoder(decimal_format="number", order="sorted")


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, float_hook=Decimal)


def encode(value: object) -> bytes:
    return _encoder.encode(value)


def dumps(value: object) -> str:
    return _encoder.encode(value).decode()


def decode(data: bytes | str, shape: type[T]) -> T:
    """Read JSON that Handraise wrote."""
    value: T = _decoder(cast(Any, shape)).decode(data)
    return value


def loads(data: bytes | str) -> Any:
    return _decoder(Any).decode(data)


def parse(data: bytes | str, shape: type[T]) -> T:
    """Read JSON from outside, refusing what is malformed or does not fit `shape`."""
    try:
        return decode(data, shape)
    except msgspec.ValidationError as error:
        raise invalid(f"{error}. The fields are listed in docs/reference/api.md.") from None
    except (ValueError, ArithmeticError, msgspec.DecodeError) as error:
        raise Problem(400, "malformed", f"The body is not JSON ({error}). Send one UTF-8 object.") from None
    except RecursionError:
        raise _too_deep() from None


def digest(value: object) -> str:
    """SHA-256 of the value as compact JSON with sorted keys."""
    return hashlib.sha256(_sorting_encoder.encode(value)).hexdigest()


def check_plain(value: object, name: str, depth: int = 0) -> None:
    """Refuse whatever would not come back from JSON as it went in."""
    if value is None or isinstance(value, str):
        return
    if isinstance(value, dict | list | tuple):
        if depth >= limits.NESTING:
            raise _too_deep()
        if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
            raise invalid(f"{name} has a key that is not text. JSON keys are strings.")
        for item in value.values() if isinstance(value, dict) else value:
            check_plain(item, name, depth + 1)
    elif isinstance(value, int | float | Decimal):
        if not is_sane(Decimal(repr(value)) if isinstance(value, float) else Decimal(value)):
            raise invalid(
                f"{name} holds a number that is NaN, infinite or longer than {limits.NUMBER_DIGITS} digits."
                " Send a finite number, or text."
            )
    else:
        raise invalid(f"{name} holds a {type(value).__name__}, which is not JSON. Convert it first.")


def is_sane(number: Decimal) -> bool:
    return (
        number.is_finite()
        and abs(number.adjusted()) < limits.NUMBER_DIGITS
        and len(number.as_tuple().digits) <= limits.NUMBER_DIGITS
    )


def is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def same(left: object, right: object) -> bool:
    """Equality as JSON means it: 1 equals 1.0, but not true."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and left == right


def _too_deep() -> Problem:
    return too_large(f"Values may nest {limits.NESTING} deep. Flatten them.")

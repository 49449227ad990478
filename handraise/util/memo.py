"""Remembers a pure function's last result, for the steps of one command that each ask the same question."""

from collections.abc import Callable
from functools import wraps
from operator import is_
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def last_result(function: F) -> F:
    """It goes by identity, so neither the arguments, which are positional, nor the result may be changed."""
    last: tuple[tuple[Any, ...], Any] = (), None

    @wraps(function)
    def remembering(*args: Any) -> Any:
        nonlocal last
        known, result = last
        if len(known) != len(args) or not all(map(is_, known, args)):
            last = args, (result := function(*args))
        return result

    return cast(F, remembering)

"""The geometry of a bar chart, in per cent of its height."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Bar(NamedTuple):
    label: str
    text: str
    height: float


class Chart(NamedTuple):
    scale: list[str]  # the values at full height, half height and the base
    bars: list[Bar]


def bar_chart(
    points: Sequence[tuple[str, float | None]], text: Callable[[float | None], str], top: float | None = None
) -> Chart | None:
    """None where there is nothing to draw."""
    values = [value for _, value in points if value is not None]
    if not values:
        return None
    full = top or _round_up(max(values))
    bars = [Bar(label, text(value), round(100 * (value or 0) / full, 1)) for label, value in points]
    return Chart([text(full), text(full / 2), "0"], bars)


def _round_up(value: float) -> float:
    if value <= 1:
        return 1
    magnitude = 10.0 ** math.floor(math.log10(value))
    return math.ceil(value / magnitude) * magnitude

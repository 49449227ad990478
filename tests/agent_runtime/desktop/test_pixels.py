from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from handraise.agent_runtime.guarding.pixels import alignment, places
from handraise.desktop import Screen

WATCHED = (5, 5, 190, 60)
amounts = st.from_regex(r"-?[0-9]{1,6}(\.[0-9]{1,2})?", fullmatch=True)


def screen(text, size=14, shift=(0, 0), carets=(), ink="black", paper="white"):
    image = Image.new("RGB", (200, 70), paper)
    draw = ImageDraw.Draw(image)
    draw.text((20 + shift[0], 20 + shift[1]), text, ink, ImageFont.load_default(size))
    for x in carets:
        draw.line([(x, 20), (x, 22 + size)], "black")
    return Screen(image, datetime.now(UTC), 1.0, None)


@given(
    amounts, st.integers(0, 9), st.integers(0, 1), st.sampled_from(["", *"0123456789.-"]), st.integers(11, 24)
)
def test_any_change_of_one_character_in_an_amount_is_seen(amount, at, removed, added, size):
    other = amount[:at] + added + amount[at + removed :]
    assert (alignment(screen(amount, size), screen(other, size), WATCHED) is None) == (other != amount)


@given(amounts, st.integers(-3, 3), st.integers(-3, 3), st.integers(130, 180))
def test_a_nudge_and_one_caret_are_no_change(amount, dx, dy, caret):
    moved = screen(amount, shift=(dx, dy), carets=[caret])
    assert alignment(screen(amount), moved, WATCHED) is not None


@pytest.mark.parametrize(
    "change", [{"shift": (6, 0)}, {"carets": [150, 160]}, {"ink": "#999"}, {"paper": "#f88"}], ids=str
)
def test_a_move_two_slivers_and_a_colour_are_changes(change):
    assert alignment(screen("1200"), screen("1200", **change), WATCHED) is None


def test_a_patch_is_found_where_it_is_and_a_blank_one_nowhere():
    patch = screen("1200").crop((15, 15, 50, 25))
    assert places(screen("1200", shift=(70, 9)), patch, WATCHED, 16) == [(85, 24, 50, 25)]
    assert places(screen("1260"), patch, WATCHED, 16) == []
    assert places(screen(""), screen("").crop((15, 15, 50, 25)), WATCHED, 16) == []

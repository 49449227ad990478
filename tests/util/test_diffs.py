import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handraise.util.diffs import first_changes, is_diff, unified_diff

TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n", "+d\r\n", "@@ e"]), max_size=25).map("".join)


def applied(diff, before):
    """`before` with the diff applied as patch would, checking each line that it quotes."""
    old, new, done = re.findall(r"[^\n]*\n|[^\n]+", before), [], 0
    for line in re.sub(r"\n\\ No newline at end of file", "\0", diff).split("\n") if diff else []:
        text = line[1:-1] if line.endswith("\0") else f"{line[1:]}\n"
        if place := re.match(r"@@ -(\d+),(\d+)", line):
            start = int(place[1]) - (place[2] != "0")
            new, done = new + old[done:start], start
        elif line[0] == "+":
            new.append(text)
        else:
            assert old[done].removesuffix("\n") == text.removesuffix("\n")
            new, done = new + [old[done]] * (line[0] == " "), done + 1
    return "".join(new + old[done:])


@given(TEXTS, TEXTS)
def test_a_diff_turns_the_old_text_into_the_new(before, after):
    diff = unified_diff(before, after)
    assert applied(diff, before) == after
    assert is_diff(diff) or before == after


def test_a_long_rewrite_keeps_its_equal_ends_out():
    before, after = ("".join(f"{n * step}\n" for n in range(2000)) + "end\n" * 9 for step in (2, 3))
    assert applied(unified_diff(before, after), before) == after
    assert unified_diff(before, after).count("end") == 3


def test_a_list_shows_only_the_first_changes():
    assert first_changes("@@\n a\n-b\n+c\n+d", 2) == "@@\n-b\n+c\n …"
    assert first_changes("@@\n+c", 2) == "@@\n+c"


def test_a_line_without_a_sign_could_pass_for_another_field():
    assert not is_diff("@@\n+a\nAmount: 5")


@pytest.mark.parametrize("size", [600, 200_000])
def test_two_far_changes_are_two_small_hunks(size):
    lines = [f"line {number % 5000}\n" for number in range(size)]
    diff = unified_diff("".join(lines), "".join([lines[0], "new\n", *lines[2:-2], "new\n", lines[-1]]))
    assert [each[0] for each in diff.split("\n")] == list("@ -+   @   -+ ")

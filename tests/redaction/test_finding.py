"""The rules, on screens written as text. Two spaces part one line from the next; «» marks what to cover."""

import re
from textwrap import dedent

import pytest

from handraise.redaction.finding import find_boxes
from handraise.redaction.lines import TextLine

SCREENS = {
    "a number wrapped over three lines": """
        «6222 0212»    ¥1,200.00
        «3456 7890»
        «128»
    """,
    "a key wrapped in a sentence": """
        Please use «sk-»
        «a1B2c3D4e5F6g7H8i9J0k1L2m»
        «3n4O» from now on
    """,
    "an email wrapped in its last word": """
        «mei.li@example.co»
        «m»
    """,
    "a name wrapped in a terminal": """
        connecting as mei with pass
        word=«hunter22» port=5432
    """,
    "neighbours in a list are not one value": """
        «sk-a1B2c3D4e5F6g7H8i9J0k1L2»
        1200.00
        «mei@example.com»
        «(415) 555-2671»
        15000
        «ghp_a1B2c3D4e5F6g7H8i9J0k1L2»
        SO-2025-137837
    """,
    "a column's header outweighs a checksum": """
        Order               Method    Reference           Card

        4242424242424242    Card      4242424242424241    «4242424242424241»

        4000056655665556    Cash      4000056655665550    «4000056655665550»
    """,
    "labels beside their values": """
        Password:    «hunter»

        Total        13800138000

        护照号码         «E12345678»
    """,
    "labels above their values": """
        登录密码

        «p@ss;w0rd&!»

        Amount

        15000
    """,
    "a label with a value beside it is no column header": """
        "password":  «"hunter22",»
        "total": "1,200.00",
        15000
    """,
    "a value on the line after its label": """
        Hello, my new password:
        «hunter22» if you need it
    """,
    "a menu entry is no label": """
        Password
        Billing
        Sign out
    """,
    "a secret is covered past a shell operator": """
        export TOKEN=«abc;def&ghi» # staging
    """,
    "misread characters": """
        call «138O0138000» or «mei @example.com»

        «x0xb-1234-abcdefghijklmnop»

        «42 4 2 424 24 2 424 242»

        tel=«(216) _247-9363» or «+44 20_7785 8761» for «6101031993il258295»

        «mei_2024_1234@example.com» sent «sk-a1B2c3D4e5F6g7_890i9J0k1L2»
    """,
    "a key of no known make, but no name, path or hash": """
        «Txec0SYzadvGCATLyJlqI9bDsirAf2aI»

        AbstractSingletonProxyFactoryBean2

        /home/mei/Documents/Q3-Report-2025

        3f786850e387550fdab836ed7e6dc881de23001b
    """,
}


def read(screen):
    for row, text in enumerate(screen.splitlines()):
        for piece in re.finditer(r"\S+(?: \S+)*", text):
            box = (piece.start() * 10 - 3, row * 22, len(piece[0]) * 10 + 6, 20)
            yield TextLine(piece[0], box, 1.0, tuple(column * 10 + 5 for column in range(*piece.span())))


def covered(screen, patterns=()):
    boxes = find_boxes(list(read(screen)), patterns)
    return "\n".join(
        "".join(
            "█"
            if any(y == row * 22 and x <= column * 10 + 2 <= x + w - 6 for x, y, w, _ in boxes)
            else character
            for column, character in enumerate(text)
        )
        for row, text in enumerate(screen.splitlines())
    )


@pytest.mark.parametrize("name", SCREENS)
def test_what_is_covered(name):
    marked = dedent(SCREENS[name]).strip()
    assert covered(re.sub("[«»]", "", marked)) == re.sub("«([^»]*)»", lambda m: "█" * len(m[1]), marked)


def test_a_scrap_that_was_read_twice_does_not_part_a_label_from_its_value():
    label, value = read('"password":  "hunter22",')
    scrap = TextLine('"na', (1, 0, 36, 20), 0.7)
    assert find_boxes([label, scrap, value]) == [value.box]


def test_a_users_own_pattern_is_followed_over_a_line_break():
    assert covered("badge EMP-20\n417 today", [re.compile(r"EMP-\d{5}")]) == "badge ██████\n███ today"

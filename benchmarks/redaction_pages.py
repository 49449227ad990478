"""Draws screens that hold made-up personal values and decoys, and says where each character is.

Needs the DejaVu, Liberation and Noto CJK fonts.
"""

import random
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

MONO = ["DejaVuSansMono.ttf", "LiberationMono-Regular.ttf"]
LATIN = ["DejaVuSans.ttf", "LiberationSerif-Regular.ttf", "LiberationSans-Bold.ttf", "DejaVuSerif.ttf"]
CHINESE = ["NotoSansCJK-Regular.ttc", "NotoSerifCJK-Regular.ttc"]
THEMES = [("#ffffff", "#222222"), ("#002b36", "#93a1a1"), ("#1e1e1e", "#ce9178"), ("#fdf6e3", "#657b83")]
PERSONAL = {
    "id": ("National ID", "证件号码"),
    "phone": ("Tel", "联系电话"),
    "card": ("Paid with", "收款账号"),
    "email": ("Contact", "电子邮箱"),
    "key": ("Upstream", "凭证"),
    "password": ("Password", "登录密码"),
}
DECOYS = {"amount": ("Total", "实付"), "date": ("Shipped", "日期"), "order": ("Order no.", "订单编号")}
LABELS = PERSONAL | DECOYS


class Value(NamedTuple):
    kind: str
    text: str


def make_value(dice: random.Random, kind: str) -> Value:
    def fill(form: str) -> str:
        pools = {"#": string.digits, "N": "23456789", "*": string.ascii_letters + string.digits}
        return "".join(dice.choice(pools.get(character, character)) for character in form)

    day = f"{dice.randint(1, 12):02}-{dice.randint(1, 28):02}"
    forms = {
        "id": [f"{area}19N#{day.replace('-', '')}###" for area in ("320102", "420111", "610103")],
        "phone": ["13# #### ####", "18#########", "+44 20 7### ####", "(N##) N##-####", "+1 N## N## ####",
                  "021-N#######", "+852 N### ####", "+49 30 N#######"],
        "card": ["4### #### #### ###", "51#############", "37## ###### ####", "6228##############"],
        "email": ["wang_fang##@example.cn", "o.haddad@billing.example.net", "N########@mail.example"],
        "key": ["sk_live_" + "*" * 24, "AIza" + "*" * 35, "glpat-" + "*" * 20, "*" * 40],
        "password": ["Tr*ub#dor&#", "hunter##", "N#####", "p@ss!***#"],
        "amount": ["$N,###.##", "¥N##.##", "N####", "N,###,###.00", "-N#.##", "13#########.00"],
        "date": [f"2024-{day}", f"2024-{day} 1#:3#:0#", f"{day.replace('-', '/')}/2024"],
        "order": ["PO-N#######", f"2024{day.replace('-', '')}######", "11#-#######-#######", "N#########"],
    }  # fmt: skip
    text = fill(dice.choice(forms[kind]))
    digits = [int(digit) for digit in text if digit.isdigit()]
    if kind == "id":
        weights = (7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2)
        check = (12 - sum(d * w for d, w in zip(digits, weights, strict=True))) % 11
        text += "X" if check == 10 else str(check)
    if kind == "card":
        doubled = sum((0, 2, 4, 6, 8, 1, 3, 5, 7, 9)[digit] for digit in digits[::-2])
        text += str(9 * (doubled + sum(digits[-2::-2])) % 10)
    return Value(kind, text)


class Page:
    def __init__(self, dice: random.Random, size: tuple[int, int], fonts: list[str], em: int) -> None:
        self.dice, self.em = dice, em
        paper, self.colour = dice.choice(THEMES)
        self.image = Image.new("RGB", size, paper)
        self.pen = ImageDraw.Draw(self.image)
        self.font = ImageFont.truetype(dice.choice(fonts), em, layout_engine=ImageFont.Layout.BASIC)
        self.chinese = fonts is CHINESE
        self.items: list[dict] = []

    def field(self, kind: str | None = None) -> tuple[str, Value]:
        kind = kind or self.dice.choice([*LABELS, *DECOYS])
        return LABELS[kind][self.chinese], make_value(self.dice, kind)

    def write(self, left: float, y: float, parts: list, width: float = 1e9, *, hard: bool = False) -> float:
        """Wraps at spaces, or with `hard` wherever the row ends. Returns the y of the next row."""
        x, leading = left, self.em * (1.2 if hard else 1.45)
        for part in parts:
            text, boxes = part.text if isinstance(part, Value) else part, []
            for word in re.findall(r"[!-~]+|.", text):
                if not hard and x > left and x + self.font.getlength(word) > left + width:
                    x, y = left, y + leading
                for character in word:
                    advance = self.font.getlength(character)
                    if x + advance > left + width:
                        x, y = left, y + leading
                    self.pen.text((x, y), character, self.colour, self.font, "ls")
                    if character.isalnum():
                        boxes.append(
                            [round(n) for n in (x, y - self.em * 0.9, x + advance, y + self.em * 0.25)]
                        )
                    x += advance
            if isinstance(part, Value):
                self.items.append(
                    {"kind": part.kind, "pii": part.kind in PERSONAL, "text": text, "chars": boxes}
                )
        return y + leading

    def rows(self, pitch: float, most: int) -> list[float]:
        count = min(most, int(self.image.height / self.em / pitch) - 2)
        return [self.em * (3 + row * pitch) for row in range(count)]


def terminal(page: Page) -> None:
    y = 2.0 * page.em
    for _ in range(14):
        parts: list = ["INFO worker "]
        for label, value in (page.field(), page.field(), page.field()):
            parts += [label.lower().replace(" ", "_").strip(".") + "=", value, " "]
        y = page.write(page.em, y, parts, 48 * page.em, hard=True)


def editor(page: Page) -> None:
    for number, y in enumerate(page.rows(1.35, 30), 1):
        label, value = page.field()
        page.write(page.em, y, [f'{number:>3}    "{label.lower()}": "', value, '",'])


def ledger(page: Page) -> None:
    """No borders, and amounts to the right."""
    kinds = page.dice.sample([*page.dice.sample(list(PERSONAL), 3), *DECOYS], 6)
    header, *rows = page.rows(3.6, 9)
    for column, kind in enumerate(kinds):
        left = page.em * (2 + 15 * column)
        page.write(left, header, [page.field(kind)[0]])
        for y in rows:
            value = page.field(kind)[1]
            indent = 13 * page.em - page.font.getlength(value.text) if kind == "amount" else 0
            page.write(left + indent, y, [value], 13 * page.em)


def form(page: Page) -> None:
    """Each label above its field."""
    for left in (3 * page.em, 40 * page.em):
        for y in page.rows(5, 9):
            label, value = page.field()
            page.write(left, y, [label])
            frame = (left, y + 0.8 * page.em, left + 32 * page.em, y + 3 * page.em)
            page.pen.rounded_rectangle(frame, page.em // 4, outline="#888888")
            page.write(left + page.em / 2, y + 2.3 * page.em, [value])


def details(page: Page) -> None:
    """A dense list of labels and values, where neighbours look like wrapped lines."""
    for y in page.rows(1.5, 26):
        label, value = page.field()
        page.write(3 * page.em, y, [label])
        page.write(12 * page.em, y, [value])


def chat(page: Page) -> None:
    for row, y in enumerate(page.rows(7, 8)):
        left = page.em * (3 + row % 2 * 30)
        frame = (left - page.em, y - 1.5 * page.em, left + 27 * page.em, y + 5 * page.em)
        page.pen.rounded_rectangle(frame, page.em, outline="#4a90d9", width=2)
        parts: list = ["麻烦核对一下，" if page.chinese else "Could you check these? "]
        for label, value in (page.field(), page.field()):
            parts += [label + ("：" if page.chinese else ": "), value, "，" if page.chinese else ", "]
        page.write(left, y, [*parts, "谢谢" if page.chinese else "thanks"], 26 * page.em)


def draw_pages(seed: int, count: int, size: tuple[int, int] = (1920, 1080)) -> Iterator[tuple[str, Page]]:
    """A seed gives the same values at any size. At 4K the print is the same, or twice as large."""
    for number in range(count):
        dice = random.Random(f"{seed}/{number}")
        layout = (terminal, editor, ledger, form, details, chat)[number % 6]
        fonts = MONO if layout in (terminal, editor) else dice.choice([LATIN, CHINESE])
        em = dice.randint(12, 18) * dice.choice([1, size[1] // 1080] if size[1] > 1080 else [1, 1])
        page = Page(dice, size, fonts, em)
        layout(page)
        yield layout.__name__, page

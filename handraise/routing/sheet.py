"""A table of text with a key column, read from CSV as people and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

from msgspec import Struct

from handraise.core.spelling import nearest

MOST_ROWS = 500_000

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 20
_BLANK = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\ufeff\0"
# How a spreadsheet keeps a number as text, and what it leaves of one that it did not keep so.
_KEPT_AS_TEXT = re.compile(r"""="(.*)"|'(\+?\d[\d -]*)""")
_MANGLED = re.compile(r"\d[.,]\d+E\+\d+|\d+\.0", re.IGNORECASE)


class BrokenSheet(Exception):
    """The message names the row, the cause and the fix."""


class Sheet(Struct, frozen=True, dict=True, weakref=True):
    columns: list[str]
    key: str
    rows: list[list[str]]

    @cached_property
    def index(self) -> dict[str, list[str]]:
        position = self.columns.index(self.key)
        return {row[position].casefold(): row for row in self.rows}

    @cached_property
    def _padded(self) -> dict[str, str]:
        return {key.lstrip("0"): key for key in self.index if key.startswith("0")}

    def row(self, key: str) -> dict[str, str | None] | None:
        """An empty cell is None."""
        row = self.index.get(key.strip().casefold())
        return (
            None
            if row is None
            else {name: cell or None for name, cell in zip(self.columns, row, strict=True)}
        )

    def apart_from_zeros(self, key: str) -> str | None:
        """A key that differs from this one only in leading zeros, which spreadsheets and JSON drop."""
        bare = key.strip().lstrip("0")
        return (bare if bare in self.index else self._padded.get(bare)) if key.strip().isdigit() else None

    def records(self) -> Iterator[dict[str, str]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)


def column_name(heading: str) -> str:
    """As a condition writes it: `Cost Center` is cost_center."""
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", heading).casefold()).strip("_")
    return "email" if name == "e_mail" else name


def cell_list(cell: str) -> list[str]:
    return [each.strip() for each in re.split(r"[,;|、，；\n]", cell) if each.strip()]


def read_sheet(data: bytes, keys: Sequence[str], encoding: str = "utf-8") -> tuple[Sheet, list[int]]:
    """The sheet, and each row's number in the file. Its key is the first of `keys` that it has."""
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise BrokenSheet(
            f"this is not {encoding} text; save it as CSV UTF-8, or give its `encoding`, such as gbk"
        ) from None
    separator, start, columns, key = _header(text, [column_name(each) for each in keys])
    named = [index for index, name in enumerate(columns) if name]
    position, rows = columns.index(key), []
    numbers: dict[str, int] = {}
    for number, cells in islice(_rows(text, separator), start, None):
        if not any(cells) or cells == ["```"]:
            continue
        if any(cells[len(columns) :]):
            raise BrokenSheet(
                f"row {number} has more cells than the header; quote a cell that holds {separator!r}"
            )
        cells += [""] * (len(columns) - len(cells))
        if cells[position].casefold() == key and list(map(column_name, cells[: len(columns)])) == columns:
            continue  # the header again, as where two exports were joined
        _check_key(cells[position], key, number, numbers)
        rows.append([cells[index] for index in named])
    return Sheet([columns[index] for index in named], key, rows), list(numbers.values())


def _check_key(value: str, key: str, number: int, numbers: dict[str, int]) -> None:
    if not value:
        raise BrokenSheet(f"row {number} has no {key}; fill it in, or delete the row")
    if _MANGLED.fullmatch(value):
        raise BrokenSheet(
            f"row {number}: the {key} {value!r} was saved as a number; format the column as text"
        )
    if (first := numbers.setdefault(value.casefold(), number)) != number:
        raise BrokenSheet(f"rows {first} and {number} have the same {key}, {value!r}; keep one")
    if len(numbers) > MOST_ROWS:
        raise BrokenSheet(f"a table may have {MOST_ROWS:,} rows")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, [_cell(each) for each in cells]
    except csv.Error as error:
        raise BrokenSheet(f"row {number + 1} cannot be read ({error}); check its quotes") from None


def _cell(text: str) -> str:
    text = unicodedata.normalize("NFC", text).replace("\xa0", " ").strip(_BLANK)
    kept = _KEPT_AS_TEXT.fullmatch(text) if text.startswith(("=", "'")) else None
    return (kept[1] or kept[2] or "").strip(_BLANK) if kept else text


def _header(text: str, keys: Sequence[str]) -> tuple[str, int, list[str], str]:
    """The separator, the header's row, its columns and the key. Rows above the header are titles."""
    seen: list[tuple[str, int, list[str]]] = []
    for separator in _SEPARATORS:
        with suppress(BrokenSheet):
            for number, cells in islice(_rows(text[:100_000], separator), _TITLE_ROWS):
                seen.append((separator, number, [column_name(each) for each in cells]))
    seen.sort(key=lambda each: (-len(set(each[2]) - {""}), each[1]))
    for separator, number, columns in seen:
        if key := next((each for each in keys if each in columns), None):
            for name in (name for name in columns if name and columns.count(name) > 1):
                raise BrokenSheet(f"row {number}: two columns are named {name!r}; rename one")
            return separator, number, columns, key
    hint = nearest(keys[0], filter(None, seen[0][2])) if seen else "the file is empty"
    raise BrokenSheet(f"no header row has the column {keys[0]!r}; {hint}")

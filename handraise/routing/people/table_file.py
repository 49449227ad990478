"""A table of text with a key column, read from CSV or .xlsx as people and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice

from msgspec import Struct

from handraise.util.limits import COLUMNS
from handraise.util.spelling import nearest

MOST_ROWS = 500_000

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 20
_BLANK = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\ufeff\0"
# Marks of writing direction, which a phone puts around a number that is copied from it.
_UNSEEN = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
# How a spreadsheet keeps a number as text, and what it leaves of one that it did not keep so.
_KEPT_AS_TEXT = re.compile(r"""="(.*)"|'(\+?\d[\d -]*)""")
_MANGLED = re.compile(r"\d[.,]\d+E\+\d+|\d+\.0", re.IGNORECASE)


Row = tuple[int, list[str]]  # its number, and its cells


class BrokenTableFile(Exception):
    """The message names the row, the cause and the fix."""


class TableFile(Struct, frozen=True, dict=True, weakref=True):
    columns: list[str]
    key: str
    rows: list[list[str]]
    numbers: list[int] = []  # each row's number in its file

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

    def shared_with(self, other: "TableFile") -> "TableFile":
        """Only the rows that the other has too, with the same cells."""
        kept = [
            n
            for n, row in enumerate(self.rows)
            if self.row(key := row[self.columns.index(self.key)]) == other.row(key)
        ]
        return TableFile(
            self.columns,
            self.key,
            [self.rows[n] for n in kept],
            [self.numbers[n] for n in kept if self.numbers],
        )

    def records(self) -> Iterator[dict[str, str]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)


def column_name(heading: str) -> str:
    """As a condition writes it: `Cost Center` is cost_center."""
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", heading).casefold()).strip("_")
    return "email" if name == "e_mail" else name


def cell_list(cell: str) -> list[str]:
    return [each.strip() for each in re.split(r"[,;|、，；\n]", cell) if each.strip()]


def read_sheet(
    data: bytes, keys: Sequence[str], encoding: str = "utf-8", headings: Mapping[str, str] = {}
) -> TableFile:
    """Its key is the first of `keys` that it has. `headings` are by column, where they differ."""
    renamed = {column_name(heading): column_name(name) for name, heading in headings.items()}

    def name_of(heading: str) -> str:
        return renamed.get(name := column_name(heading), name)

    keys = [column_name(each) for each in keys]
    lines = _workbook_rows(data) if data.startswith(b"PK\3\4") else _csv_rows(data, encoding, keys, name_of)
    top = list(islice(lines, _TITLE_ROWS))
    start, columns, key = _header(top, keys, name_of)
    for name, heading in headings.items():
        if column_name(heading) not in map(column_name, top[start - 1][1]):
            raise BrokenTableFile(
                f"`columns` gives {name} the heading {heading!r}; {nearest(heading, top[start - 1][1])}"
            )
    named = [index for index, name in enumerate(columns) if name]
    position, rows = columns.index(key), []
    heading = top[start - 1][1][position].casefold()
    numbers: dict[str, int] = {}
    for number, cells in chain(top[start:], lines):
        if not any(cells) or cells == ["```"]:
            continue
        if any(cells[len(columns) :]):
            raise BrokenTableFile(
                f"row {number} has more cells than the header; quote a cell that holds the separator"
            )
        cells += [""] * (len(columns) - len(cells))
        if cells[position].casefold() == heading and list(map(name_of, cells[: len(columns)])) == columns:
            continue  # the header again, as where two exports were joined
        _check_key(cells[position], key, number, numbers)
        rows.append([cells[index] for index in named])
    return TableFile([columns[index] for index in named], key, rows, list(numbers.values()))


def _check_key(value: str, key: str, number: int, numbers: dict[str, int]) -> None:
    if not value:
        raise BrokenTableFile(f"row {number} has no {key}; fill it in, or delete the row")
    if _MANGLED.fullmatch(value):
        raise BrokenTableFile(
            f"row {number}: the {key} {value!r} was saved as a number; format the column as text"
        )
    if (first := numbers.setdefault(value.casefold(), number)) != number:
        raise BrokenTableFile(f"rows {first} and {number} have the same {key}, {value!r}; keep one")
    if len(numbers) > MOST_ROWS:
        raise BrokenTableFile(f"a file may have {MOST_ROWS:,} rows; export only those that are needed")


def _workbook_rows(data: bytes) -> Iterator[Row]:
    """Of its first sheet."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        rows = (
            CalamineWorkbook.from_filelike(io.BytesIO(data))
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python(skip_empty_area=False)
        )
    except CalamineError as error:
        raise BrokenTableFile(
            f"this is no workbook that can be read ({error}); save it as .xlsx or CSV UTF-8"
        ) from None
    for number, cells in enumerate(rows, 1):
        # A workbook holds every number as a float, which is exact up to 15 digits.
        whole = (int(e) if isinstance(e, float) and e.is_integer() and abs(e) < 1e15 else e for e in cells)
        yield number, [_cell(str(each)) for each in whole]


def _csv_rows(
    data: bytes, encoding: str, keys: Sequence[str], name_of: Callable[[str], str]
) -> Iterator[Row]:
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise BrokenTableFile(
            f"this is not {encoding} text; save it as .xlsx or CSV UTF-8, or give its `encoding`: utf-16 for"
            " Excel's Unicode Text, cp1252 for a CSV from Western Windows, gbk for one from Chinese Windows"
        ) from None
    # Title rows would mislead the sniffer, so it sees only the lines that name the key.
    top = text[:100_000].splitlines()[:_TITLE_ROWS]
    headers = [line for line in top if set(keys) & set(map(name_of, re.split(f"[{_SEPARATORS}]", line)))]
    try:
        separator = csv.Sniffer().sniff(max(headers or top or [""], key=len)[:2000], _SEPARATORS).delimiter
    except csv.Error:  # It has one column.
        separator = ","
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, [_cell(each) for each in cells]
    except csv.Error as error:
        raise BrokenTableFile(f"row {number + 1} cannot be read ({error}); check its quotes") from None


def _cell(text: str) -> str:
    text = unicodedata.normalize("NFC", _UNSEEN.sub("", text)).replace("\xa0", " ").strip(_BLANK)
    kept = _KEPT_AS_TEXT.fullmatch(text) if text.startswith(("=", "'")) else None
    return (kept[1] or kept[2] or "").strip(_BLANK) if kept else text


def _header(
    top: Sequence[Row], keys: Sequence[str], name_of: Callable[[str], str]
) -> tuple[int, list[str], str]:
    """The header's row, its columns and the key. Rows above the header are titles."""
    if any(sum(map(bool, cells)) > COLUMNS for _, cells in top):
        raise BrokenTableFile(f"a file may have {COLUMNS:,} columns; export only those that are needed")
    seen = [(number, [name_of(each) for each in cells]) for number, cells in top]
    seen.sort(key=lambda each: (-len(set(each[1]) - {""}), each[0]))
    for number, columns in seen:
        if key := next((each for each in keys if each in columns), None):
            for name in (name for name in columns if name and columns.count(name) > 1):
                raise BrokenTableFile(f"row {number}: two columns are named {name!r}; rename one")
            return number, columns, key
    if not seen:
        raise BrokenTableFile(f"no header row has the column {keys[0]!r}; the file is empty")
    if any("\0" in cell for _, cells in top for cell in cells):
        raise BrokenTableFile(
            "this has zero bytes between its letters; give its `encoding`, such as utf-16-le"
        )
    hint = nearest(keys[0], filter(None, seen[0][1]))
    raise BrokenTableFile(
        f"no header row has the column {keys[0]!r}; {hint} Or name its heading under `columns`"
    )

"""A plan's items from a CSV or JSON file, as people save them."""

import codecs
import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any

from handraise.model.plan import check_size
from handraise.util import exact_json, limits
from handraise.util.files import text_of
from handraise.util.problem import Problem, invalid, too_large

# The columns that are fields of a request. Any other is an argument.
_FIELDS = ("action", "title", "risk", "reasoning", "key", "requester")
# By decimal mark. No leading zero or plus, and no more digits than an amount has: those are ids.
_NUMBERS = {
    mark: re.compile(
        rf"-?(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{group}]\d{{3}}){{1,4}})([{mark}]\d{{1,30}})?", re.ASCII
    )
    for mark, group in (".,", ",.")
}
_AMOUNT = r"\d[\d.,'\s]*"
# Meant as a number. Left as text, it would have no total and no limit.
_UNCLEAR = re.compile(
    rf"-?\d[\d.]*,\d+|-?\d([.,]\d+)?E\+\d+|-?\d{{1,3}}(['\s]\d{{3}})+[.,]\d+|\d+[.,]\d+-|\({_AMOUNT}\)|\u2212{_AMOUNT}"
    rf"|[-(]?[$€£¥￥₹]\s*[-(]?{_AMOUNT}\)?|-?{_AMOUNT}[$€£元]"
)
_NO_VALUE = re.compile(r"[-–—?]+|#?n/?a|null|none|nan|tbd|#[a-z/0]+[!?]|#+", re.IGNORECASE)
_TOTAL = re.compile(r"((grand |sub-? ?)?totals?|sum|summe|gesamt|[合总小]计)\s*[:：]?", re.IGNORECASE)
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－", "0123456789.,-")
_BOOLEANS = {"true": True, "false": False}


def read_plan_file(data: bytes, as_text: Collection[str] = ()) -> dict[str, Any]:
    """The fields of a plan, with `items`. The columns in `as_text` are never read as numbers."""
    if len(data) > limits.PLAN_BYTES:
        raise too_large("A plan's file may be 4 MB. Split it.")
    try:
        text = (
            data.decode("utf-16") if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else text_of(data)
        )
    except UnicodeError:
        raise invalid("This is not UTF-8 text. Save it as CSV UTF-8, or as JSON.") from None
    if not text.lstrip().startswith(("[", "{")):
        return {"items": _csv_items(text, as_text)}
    found = exact_json.parse(text, object)
    plan: dict[str, Any] = found if isinstance(found, dict) else {"items": found}
    if not isinstance(plan.get("items"), list) or not all(isinstance(each, dict) for each in plan["items"]):
        raise invalid('The JSON must be a list of requests, or an object with such a list under "items".')
    check_size(len(plan["items"]))
    return plan


def _csv_items(text: str, as_text: Collection[str]) -> list[dict[str, Any]]:
    text = re.sub(r"\A\s*(sep=.[\r\n]+)?", "", text)
    separator = _separator_of(text)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows, done = [], 0
    try:
        for row in reader:
            done = reader.line_num
            if any(cells := [each.strip() for each in row]):
                rows.append((done, cells))
    except csv.Error as error:
        raise invalid(
            f"Line {done + 1} cannot be read ({error}). Check its quotes, and that no cell is over 128 KB."
        ) from None
    if len(rows) < 2:
        raise invalid("The file needs a row of headings, and then a row for each item.")
    (_, headings), *body = rows
    check_size(len(body))
    if len(headings) > limits.COLUMNS:
        raise too_large(f"A plan's file may have {limits.COLUMNS:,} columns. Keep those that are arguments.")
    names = list(map(_name_of, headings))
    if twice := next((each for n, each in enumerate(names) if each and each in names[:n]), None):
        raise invalid(f"Two columns are named {twice!r}. Rename one.")
    texts = set(map(_name_of, as_text))
    if strays := texts.difference(names):
        raise invalid(f"There is no column {min(strays)!r}. The file has: {', '.join(filter(None, names))}.")
    columns: dict[str, dict[int, str]] = {name: {} for name in names if name}
    for line, cells in body:
        for index, cell in enumerate(cells):
            if cell and not (index < len(names) and names[index]):
                raise invalid(
                    f"Line {line} has {cell[:40]!r} under no heading. Delete any title above the headings,"
                    f" and quote a cell that holds {separator!r}."
                )
            if cell:
                columns[names[index]][line] = cell
    items: dict[int, dict[str, Any]] = {line: {"args": {}} for line, _ in body}
    typed = {
        name: column if name in (*_FIELDS, *texts) else _typed(name, column, separator)
        for name, column in columns.items()
    }
    _refuse_sums(typed, list(items))
    for name, values in typed.items():
        for line, value in values.items():
            (items[line] if name in _FIELDS else items[line]["args"])[name] = (
                value.lower() if name == "risk" else value
            )
    return list(items.values())


def _separator_of(text: str) -> str:
    first, *rest = [each for each in re.split(r"[\r\n]+", text) if each] or [""]
    # Under a title, the whole table would otherwise pass for one column.
    throughout = [each for each in ";\t" if len(rest) > 1 and all(each in line for line in rest)]
    return max([*throughout, *",;\t"], key=first.count)


def _name_of(heading: str) -> str:
    """`Amount` and `ORDER ID` become `amount` and `order_id`. `orderId` is somebody's own spelling."""
    is_own = re.search(r"[a-z][A-Z]", heading) and heading.lower() not in _FIELDS
    return re.sub(r"\s+", "_", heading.strip() if is_own else heading.strip().lower())


def _typed(name: str, column: dict[int, str], separator: str) -> dict[int, Any]:
    """A column has one type, so that a rule meets the same in each item."""
    if all(each.lower() in _BOOLEANS for each in column.values()):
        return {line: _BOOLEANS[each.lower()] for line, each in column.items()}
    narrow = {line: each.translate(_FULL_WIDTH) for line, each in column.items()}
    readings = list(_readings(narrow, separator))
    if len(readings) == 2 and readings[0] != readings[1]:
        raise _unclear(name, column, next(n for n in column if readings[0][n] != readings[1][n]))
    if readings:
        return readings[0]
    others = {n: each for n, each in narrow.items() if not _NUMBERS["."].fullmatch(each)}
    has_numbers = len(others) < len(column)
    # Ids may mix digits and letters, but have no fractions.
    is_amounts = 2 * len(others) <= len(column) and any("." in narrow[n] for n in narrow if n not in others)
    for line, cell in others.items():
        if is_amounts or _UNCLEAR.fullmatch(cell) or (has_numbers and _NO_VALUE.fullmatch(cell)):
            raise _unclear(name, column, line)
    return dict(column)


def _readings(column: dict[int, str], separator: str) -> Iterator[dict[int, Any]]:
    """As numbers, by each decimal mark that fits every cell. A comma is none where it parts the cells."""
    for mark in "." if separator == "," else ".,":
        if all(map(_NUMBERS[mark].fullmatch, column.values())):
            parts = {n: re.sub(rf"[^-\d{mark}]", "", each).partition(mark) for n, each in column.items()}
            # Beside 40.50, 1200 is 1200.00: an edit may give it cents, and a rule meets one type.
            zeros = "0" * min(2, max(len(fraction) for _, _, fraction in parts.values()))
            yield {
                line: Decimal(f"{whole}.{fraction or zeros}") if zeros else int(whole)
                for line, (whole, _, fraction) in parts.items()
            }


def _unclear(name: str, column: dict[int, str], line: int) -> Problem:
    return invalid(
        f"Line {line}: {column[line][:40]!r} under {name} is unclear."
        f" Write it as a plain number, such as 1200 or 1234.50, or use --text {name}."
    )


def _refuse_sums(columns: dict[str, dict[int, Any]], lines: list[int]) -> None:
    """A spreadsheet's total would be paid as one more item. Any two of three signs give it away."""
    sums: defaultdict[str, Decimal] = defaultdict(Decimal)
    always = set(columns)
    for above, line in enumerate(lines):
        row = {name: column[line] for name, column in columns.items() if line in column}
        numbers = {name: value for name, value in row.items() if exact_json.is_number(value)}
        is_named = any(isinstance(each, str) and _TOTAL.fullmatch(each) for each in row.values())
        adds_up = any(value and value == sums[name] for name, value in numbers.items())
        has_gap = not always.issubset(row)
        is_foot = above > 1 and line == lines[-1]
        if above and ((adds_up or has_gap) if is_named else (adds_up and has_gap and is_foot)):
            raise invalid(
                f"Line {line} looks like a total of the rows above."
                " Delete it, or if it is an item, move it to the top."
            )
        always.intersection_update(row)
        for name, value in numbers.items():
            sums[name] += value

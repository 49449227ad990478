"""A plan's items from a CSV or JSON file, as people save them."""

import codecs
import csv
import io
import re
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from handraise.util import exact_json, limits
from handraise.util.files import text_of
from handraise.util.problem import invalid, too_large

# The columns that are fields of a request. Any other is an argument.
_FIELDS = ("action", "title", "risk", "reasoning", "key", "requester")
# No leading zero or plus, and no more digits than an amount has: those are ids.
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,30})?", re.ASCII)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(,\d{3}){1,4}(\.\d{1,30})?", re.ASCII)
_UNCLEAR = re.compile(r"-?\d[\d.]*,\d+|-?\d(\.\d+)?E\+\d+", re.ASCII)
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
    return plan


def _csv_items(text: str, as_text: Collection[str]) -> list[dict[str, Any]]:
    text = re.sub(r"\A\s*(sep=.[\r\n]+)?", "", text)
    separator = max(",;\t", key=re.split(r"[\r\n]", text, maxsplit=1)[0].count)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        rows = [(reader.line_num, cells) for row in reader if any(cells := [each.strip() for each in row])]
    except csv.Error as error:
        raise invalid(f"Line {reader.line_num} cannot be read ({error}). Check its quotes.") from None
    if len(rows) < 2:
        raise invalid("The file needs a row of headings, and then a row for each item.")
    (_, headings), *body = rows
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
                    f"Line {line} has {cell[:40]!r} under no heading. Quote a cell that holds {separator!r}."
                )
            if cell:
                columns[names[index]][line] = cell
    items: dict[int, dict[str, Any]] = {line: {"args": {}} for line, _ in body}
    for name, column in columns.items():
        values = column if name in (*_FIELDS, *texts) else _typed(name, column, separator)
        for line, value in values.items():
            (items[line] if name in _FIELDS else items[line]["args"])[name] = (
                value.lower() if name == "risk" else value
            )
    return list(items.values())


def _name_of(heading: str) -> str:
    """`Amount` and `ORDER ID` become `amount` and `order_id`. `orderId` is somebody's own spelling."""
    is_own = re.search(r"[a-z][A-Z]", heading) and heading.lower() not in _FIELDS
    return re.sub(r"\s+", "_", heading.strip() if is_own else heading.strip().lower())


def _typed(name: str, column: dict[int, str], separator: str) -> dict[int, Any]:
    """A column has one type, so that a rule meets the same in each item."""
    if all(each.lower() in _BOOLEANS for each in column.values()):
        return {line: _BOOLEANS[each.lower()] for line, each in column.items()}
    # Where cells are not parted by commas, a comma may be the decimal mark.
    plain = {
        n: e.replace(",", "") if separator == "," and _GROUPED.fullmatch(e) else e for n, e in column.items()
    }
    for line, cell in plain.items():
        if _UNCLEAR.fullmatch(cell):
            raise invalid(
                f"Line {line}: {cell!r} under {name} is unclear. Write it as 1234.50, or use --text {name}."
            )
    if all(map(_NUMBER.fullmatch, plain.values())):
        return {line: Decimal(each) if "." in each else int(each) for line, each in plain.items()}
    return dict(column)

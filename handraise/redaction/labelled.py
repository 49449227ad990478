"""Follows a label to its values: on its line, beside it, below it, or down its column."""

import re
from collections.abc import Iterator, Sequence

from handraise.privacy.addresses import find_addresses
from handraise.redaction.labels import (
    KIND_OF,
    OF_PEOPLE,
    Label,
    label_of,
    names_things,
    number_in,
    past_icon,
    value_at,
)
from handraise.redaction.lines import Piece, Placed, Wrapped
from handraise.redaction.people import is_wording, name_at, names_in
from handraise.redaction.unlabelled import find_unlabelled

_INLINE = re.compile(r"(?<=:) ?|(?<=[^\d\s:])(?: (?=\S)|$)|(?<=[\u4e00-\u9fff])(?=\d)")
_DATE_PART = re.compile(r"\d{1,4} ?[年月日]?|[A-Z][a-z]{2,8}")
_NAMING = ("name", "party", "title")

Cell = tuple[Placed, int]  # a line, and where in it a value may start
Value = list[Piece]  # one for each line that it runs over


def find_pieces(placed: Sequence[Placed]) -> list[Piece]:
    """Names, birth dates and addresses, and the numbers and emails that only their label gives away."""
    pieces: list[Piece] = []
    for line in placed:
        pieces += _in_text(line)
        if label := label_of(line.text):
            pieces += _values_of([line], label, placed)
        pair = Wrapped(line, most=2)
        if line.wrapped and ":" not in line.text and (label := label_of(pair.text)):
            pieces += _values_of(pair.lines, label, placed)
    addresses = [piece for piece in pieces if piece.kind == "addresses"]
    begun = {piece.line for piece in addresses}
    pieces += [rest for piece in addresses for rest in _postal_block(piece, begun)]
    return [*pieces, *find_unlabelled(placed, pieces)]


def has_own_label(line: Placed) -> bool:
    """Whether it is the next entry in a list of labels and values, and not the rest of the one above."""
    label, earlier = line.before, line.above and line.above.before
    if not label or not earlier or label is earlier or not label.overlaps(earlier):
        return False
    is_level = abs(label.middle - line.middle) < line.height / 3
    return is_level and not label.text.islower() and is_wording(label.text)


def _value(label: Label, line: Placed, start: int = 0, *, sure: bool = False) -> Value:
    kind, text, whole = KIND_OF[label], line.text, Wrapped(line, most=2)
    end = value_at(label, text, start, sure=sure)
    if end is None and (later := past_icon(text, start)) > start:
        start, end = later, value_at(label, text, later, sure=sure)
    if label in _NAMING:
        # One more word may be the surname. More than that is a job title, or the next name.
        last = whole.lines[-1]
        if " " not in last.text and last.text.isascii() and end in (None, len(text)):
            longer = name_at(whole.text, start, sure=sure)
            end = longer if longer == len(whole.text) and not has_own_label(last) else end
    elif label in ("birth", "phone") and (not end or not text[end:].strip("-月,") or text[-1].isdigit()):
        is_whole = label == "phone" and sum(map(str.isdigit, text[start:end])) >= 10 and text[-1] != "-"
        end = end if is_whole else value_at(label, whole.text, start) or end
    if end is None:
        return []
    is_cut = label in ("id", "phone", "card", "email") and whole.text.endswith(("..", "…"), 0, end)
    return [piece._replace(is_fragment=is_cut) for piece in whole.pieces(kind, start, end)]


def _in_text(line: Placed) -> Iterator[Piece]:
    text, paragraph = line.text, Wrapped(line, most=4)
    yield from (Piece("names", line, *span) for span in names_in(text))
    for start, end, _ in find_addresses(paragraph.text):
        if start < len(text):
            yield from paragraph.pieces("addresses", start, end)
    for gap in _INLINE.finditer(text):
        has_colon = text[gap.start() - 1] == ":"
        if (label := _label_before(text, gap.start())) is None:
            continue
        if gap.end() < len(text):
            yield from _value(label, line, gap.end(), sure=has_colon and label != "title")
        elif not label_of(text):
            for following in filter(None, (line.after, line.wrapped if has_colon else None)):
                yield from _value(label, following)


def _label_before(text: str, end: int) -> Label | None:
    """OCR runs neighbours together, so a label may stand anywhere in a line."""
    words = re.split(r"[ ,;|]", text[max(0, end - 40) : end])
    tails = (" ".join(words[-count:]) for count in (3, 2, 1))
    tail = next(filter(label_of, tails), "")
    if tail.lower().rstrip(" ").endswith("street"):
        return None  # the end of an address that wrapped, unless a colon follows
    label, earlier = label_of(tail), words[: -len(tail.split(" "))]
    # "Product name:" and "IP address:" end in a label, and are none.
    if label in ("title", "address") and earlier and " " not in tail and tail.isascii():
        return None if tail[0].islower() or is_wording(earlier[-1]) else label
    # In "moved to New York" there is no label either.
    is_prose = not tail.endswith(":") and (
        tail[:1].islower() or (earlier and len(tail) <= 4 and tail.isascii())
    )
    return None if is_prose and label in (*_NAMING, "address") else label


def _values_of(lines: list[Placed], label: Label, placed: Sequence[Placed]) -> list[Piece]:
    header = lines[-1]
    if label == "title" and names_things(header):
        return []
    has_colon, beside = header.text.endswith(":"), _beside(lines, placed)
    sure = label != "title" and (has_colon or label == "name")
    found = _value(label, beside, sure=sure) if beside and not label_of(beside.text) else []
    if label == "birth" and not found and (parts := _date_in_parts(header)):
        return parts
    cells = [] if found and has_colon else list(_column(header, placed))
    if label == "party" and (above := header.above) and above.wrapped is header and name_at(above.text):
        cells = cells[:1]  # "Manager" under a name is a job title, and heads no column
    values = [value for cell in cells if (value := _value(label, *cell))]
    if label in ("id", "phone", "card") and (numbers := _numbers(label, header, cells)):
        return found + numbers + [piece for value in values for piece in value]
    if len(values) < 2 and not ((values or label == "name") and _is_table(header, cells)):
        is_close = cells and cells[0][0].top - header.top < 4 * header.height
        return found + (_value(label, *cells[0], sure=sure and not found) if is_close else [])
    if label == "title" and not _are_people(values, cells, header):
        return found
    if not has_colon and len(header.row) > 2 and not any(re.search(r"\d", line.text) for line in header.row):
        found = []  # what stands beside it is the next header
    # The column has shown what it holds, so a lone word or a rare surname in it is a value too.
    return found + [piece for cell in cells for piece in _value(label, *cell, sure=True)]


def _numbers(label: Label, header: Placed, cells: list[Cell]) -> list[Piece]:
    """Whatever stands in a column of numbers, in any country's spelling and however it was misread."""
    numbers = [Piece(KIND_OF[label], line, *span) for line, at in cells if (span := number_in(line.text, at))]
    # "Card" and "Mobile" are also what cells say, under Method or Device.
    is_header = not any(re.search(r"\d{3}", line.text) for line in header.row if line.left > header.left)
    if not is_header or (len(numbers) < 2 and not _is_table(header, cells)):
        return []
    return [piece._replace(is_fragment=piece.text.endswith(("..", "…"))) for piece in numbers]


def _beside(label: list[Placed], placed: Sequence[Placed]) -> Placed | None:
    """The first line of the cell to the right. Either may wrap, and be centred on the other."""
    first, last, right = label[0], label[-1], max(line.right for line in label)
    level = [
        line
        for line in placed
        if first.middle - 0.9 * first.height < line.middle < last.middle + 0.9 * first.height
        and right - first.height < line.left < right + 40 * first.height
        and line not in label
        and not (line.is_icon and not line.text.isdigit())
    ]
    if not level:
        return None
    nearest = min(level, key=lambda line: line.left)
    line = next(line for line in level if line.overlaps(nearest))
    above, below = line.above, line.wrapped
    if above and below and above.wrapped is line and not has_own_label(line) and not has_own_label(below):
        is_centred = abs(above.middle + below.middle - first.middle - last.middle) < first.height
        return above if is_centred and (not above.before or above.before in label) else line
    return line


def _are_people(values: list[Value], cells: list[Cell], header: Placed) -> bool:
    """For a column headed "Name". Most people go by two words, and most products by more."""
    rows = [line for line, _ in cells if not is_wording(line.text) and "@" not in line.text]
    names = [" ".join(piece.text for piece in value) for value in values]
    short = [name for name in names if len(re.findall(r"[A-Z][a-z]{2,}\b(?!\.)", name)) <= 2]
    return len(short) >= 0.4 * len(rows) or any(OF_PEOPLE.search(line.text) for line in header.row)


def _is_table(header: Placed, cells: list[Cell]) -> bool:
    return len(cells) > 1 and len(header.row) > 1 and all(is_wording(line.text) for line in header.row[-2:])


def _column(header: Placed, placed: Sequence[Placed]) -> Iterator[Cell]:
    """The lines under a header, down to the next heading."""
    slack, bottom = 1.5 * header.height, header.middle
    # An avatar or a check box may push the values to the right of their header.
    right: float = header.right + 3 * header.height
    others = [line for line in header.row if line is not header and len(line.text) > 1]
    if after := next((line for line in others if line.left > header.left), None):
        right = max(header.right, min(right, after.left - slack))
    margin: int | None = None  # where the cell above starts
    for line in placed:
        if line.middle - bottom > 7 * max(header.height, line.height):
            return
        if line.middle < header.middle + 0.6 * header.height or line.left > right or line.right < header.left:
            continue
        is_aligned = abs(line.centre - header.centre) < slack or abs(line.right - header.right) < slack
        # A cell that OCR ran into the next is no longer centred under its header.
        is_aligned |= margin is not None and abs(line.left - margin) < 0.3 * header.height
        start = 0 if is_aligned or line.left > header.left - slack else line.word_near(header.left)
        if start is None or line.is_icon or (not start and _is_under_another(line, header, others)):
            continue
        if label_of(line.text) and not (line.above and line.above.wrapped is line):
            return
        is_heading = is_wording(line.text) and not name_at(line.text, sure=True)
        if bottom == header.middle and _is_page_title(header, line):
            return
        if re.match(r"[^\d:]{1,30}:", line.text) or (is_heading and not _is_in_data_row(line)):
            return
        bottom, margin = line.middle, None if start else line.left
        yield line, start


def _is_under_another(line: Placed, header: Placed, others: list[Placed]) -> bool:
    """Where columns stand close, a neighbour's cell reaches under this header too."""

    def shared(top: Placed) -> int:
        return min(line.right, top.right) - max(line.left, top.left)

    return shared(header) < header.height and any(shared(other) > max(0, shared(header)) for other in others)


def _is_page_title(header: Placed, first: Placed) -> bool:
    """In far larger letters than what is under it."""
    widths = [line.width / len(line.text) for line in (header, first)]
    return header.text.isascii() and header.height > 1.3 * first.height and widths[0] > 1.5 * widths[1]


def _is_in_data_row(line: Placed) -> bool:
    """As against a label with its value beside it, or a further row of headers."""
    if line.above and line.above.wrapped is line and not is_wording(line.above.text):
        return True
    others = [other for other in line.row if other is not line and not is_wording(other.text)]
    return len(others) >= 2 and any(re.search(r"[\d@]", other.text) for other in others)


def _date_in_parts(header: Placed) -> list[Piece]:
    """Day, month and year in three boxes."""
    for first in (header.after, header.below):
        parts = [line for line in first.row if line.left >= first.left][:3] if first else []
        has_year = any(re.fullmatch(r"(?:19|20)\d\d年?", part.text) for part in parts)
        if len(parts) == 3 and has_year and all(_DATE_PART.fullmatch(part.text) for part in parts):
            return [Piece("birth_dates", part, 0, len(part.text)) for part in parts]
    return []


def _postal_block(piece: Piece, begun: set[Placed]) -> Iterator[Piece]:
    """The name above an address, and its further lines."""
    line, above = piece.line, piece.line.above
    if piece.start == 0 and above and above.wrapped is line and name_at(above.text) == len(above.text):
        yield Piece("names", above, 0, len(above.text))
    if piece.end < len(line.text.rstrip(",")) or (piece.start and ":" not in line.text[: piece.start]):
        return
    for below in Wrapped(line, most=5).lines[1:]:
        if below in begun and re.search(r" [a-z]{2,} [a-z]{2,}|,\D*[\u4e00-\u9fff]", below.text):
            return  # the sentence goes on after it
        is_other = re.search(r"[:@。!?]|[a-z]+ [a-z]+ [a-z]+|^[\d ()+./-]{11,}$|^\d{4}[-/.]\d", below.text)
        if is_other or is_wording(below.text) or label_of(below.text) or has_own_label(below):
            return
        yield Piece("addresses", below, 0, len(below.text))

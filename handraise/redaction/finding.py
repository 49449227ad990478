"""Decides which of the text on a screen to cover.

The detectors are those for text. A screen adds three things: values wrap, labels stand beside or above
their values, and OCR misreads. And since a picture is not what gets approved, a secret is covered to its
last character, whatever that is.
"""

import itertools
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from handraise.model.request import Box
from handraise.privacy.detectors import find_personal, find_secrets, is_secret_name
from handraise.privacy.personal_data import Topic, narrow, topic_of
from handraise.redaction.columns import into_cells
from handraise.redaction.fragments import find_fragments
from handraise.redaction.labelled import find_pieces
from handraise.redaction.labels import KIND_OF
from handraise.redaction.lines import Placed, TextLine, arrange
from handraise.redaction.people import is_wording, name_at

Heading = Topic | Literal["secret"] | None
Patterns = Sequence[re.Pattern[str]]

_MOST_LINES = 6  # that one value is followed over

_AMOUNT_OR_DATE = re.compile(
    r"[-+]?[¥$€£] ?\d[\d,.]*|[-+]?\d{1,3}(?:,\d{3})+(?:\.\d+)?|[-+]?\d+\.\d\d|\d+(?:\.\d+)?元"
    r"|(?:19|20)\d\d[-/.年][01]?\d[-/.月][0-3]?\d(?:日|[T ]?\d\d:[\d:Z]+)?"
    r"|\d\d?/\d\d?/\d{4}|\d\d?:\d\d(?::\d\d)?"
)
_MONEY = re.compile(r"[¥$€£] ?\d[\d,.]*|(?<![\d.])\d[\d,]*(?:\.\d\d(?![\d.])|(?:\.\d)?元)")
_WORD = re.compile(r"[\w¥$€£+][\w.,:/+-]*(?<![.,:])", re.ASCII)
_LETTER_IN_NUMBER = re.compile(
    r"(?<=\d\d)[OoIl|](?=\d)|(?<=\d)[OoIl|](?=\d\d)|(?<=[A-Za-z0-9])×(?![\d.]+\b)"
    r"|(?<=\d{3})[OoIil|]{1,2}(?=\d{3})"
)
_MISREAD_SPACE = re.compile(r"(?<=[\d)])[_~](?=\d{3})|(?<=[\d)] )_(?=\d{3})|(?<=\+\d\d)_")
_CAPITAL_I = re.compile(r"(?<!\S)l(?=(?:an|[bdfgkmnrsvz][a-z]+) [A-Z][a-z])")
_ACCENTED = re.compile("[À-ǜ]")
_AS_DIGIT = str.maketrans("OoIil|×", "001111X")
_STRAY_SPACE = re.compile(
    r"(?<=\w) (?=@\w+[.-])|(?<=\w@) |(?<=_) | (?=_)|(?<=\w\.) (?=(?:com|cn|org|net)\b)|(?<=[\d)] ) (?=\d)"
)
_SPACED_DIGITS = re.compile(r"(?<![\d.,:/-])\d++(?: (?:\d++|X\b))+", re.ASCII)
_TOKEN = re.compile(r"[A-Za-z0-9_+/-]{20,}=*")
_MISREAD_PREFIX = re.compile(
    r"(?i:[sr]k[-_]|gh[pousr]_|x[o0]x[a-z]-)(?=.*\d)|A[KS][I1l]A[A-Z0-9l]{14}|A[l1]za"
)
_REST_OF_SECRET = re.compile(r"""(?:(?!&\w+=)[^\s"'\x80-\U0010ffff])*(?<![,;.)\]}])""")


class _Hit(NamedTuple):
    kind: str
    start: int
    end: int


def find_boxes(lines: Sequence[TextLine], patterns: Patterns = (), keep: Collection[str] = ()) -> list[Box]:
    """The places to cover, but for the kinds in `keep`. The lines may come from OCR or from anywhere else."""
    # A colon that OCR set apart would stand between a label and its value.
    placed = arrange(line for line in lines if line.text.strip(" :：=*,'\""))
    for line in placed:
        line.text = _corrected(line.text)
    hidden: dict[Placed, set[int]] = {line: set() for line in placed}
    for line, heading in _headings(placed).items():
        found = [(line, hit) for hit in _detect(line.text, heading, patterns)]
        found += [each for path in _paths([line]) for each in _across(path, heading, patterns)]
        for piece, hit in found:
            if KIND_OF.get(hit.kind) not in keep:
                hidden[piece].update(range(hit.start, hit.end))
    pieces = [*find_pieces(into_cells(placed)), *find_fragments(placed, hidden)]
    for kind, line, start, end, is_fragment in pieces:
        if kind not in keep and not (is_fragment and "fragments" in keep):
            # These go by place more than by form, and an approver must see every amount.
            amounts = {index for each in _MONEY.finditer(line.text) for index in range(*each.span())}
            hidden.setdefault(line, set()).update(set(range(start, end)) - amounts)
    return [line.part(start, end) for line, positions in hidden.items() for start, end in _runs(positions)]


def _corrected(text: str) -> str:
    """Undoes common misreadings, one character for one. A speck from the line above reads as an accent."""
    text = _ACCENTED.sub(lambda match: unicodedata.normalize("NFD", match[0])[0], narrow(text))
    text = _CAPITAL_I.sub("I", text)
    return _LETTER_IN_NUMBER.sub(lambda match: match[0].translate(_AS_DIGIT), text)


def _runs(positions: set[int]) -> Iterator[tuple[int, int]]:
    starts = sorted(position for position in positions if position - 1 not in positions)
    ends = sorted(position + 1 for position in positions if position + 1 not in positions)
    return zip(starts, ends, strict=True)


def _detect(text: str, heading: Heading, patterns: Patterns) -> list[_Hit]:
    hits = [_Hit("own", *match.span()) for each in patterns for match in each.finditer(text) if match[0]]
    if heading == "secret":
        is_other = _AMOUNT_OR_DATE.match(text) or re.search(r"[:=] ", text)
        if len(text) >= 3 and text.isascii() and _is_value(text) and not is_other:
            # One word with a digit is the password; several plain ones are a passphrase.
            word = text.partition(" ")[0]
            hits.append(_Hit("secret", 0, len(word if re.search(r"\d", word) else text)))
        heading = None
    # An underscore may be a misread space in a number, or really be in an address.
    for spelling in dict.fromkeys((text, _MISREAD_SPACE.sub(" ", text))):
        hits += _personal(spelling, heading)
    for start, end in find_secrets(text):
        rest = _REST_OF_SECRET.match(text, end)
        hits.append(_Hit("secret", start, rest.end() if rest else end))
    hits += [_Hit("secret", *match.span()) for match in _TOKEN.finditer(text) if _looks_like_key(match[0])]
    return hits


def _personal(text: str, heading: Topic | None) -> list[_Hit]:
    hits = [_Hit(*found) for found in find_personal(text, heading=heading)]
    if stray := _stray_spaces(text):
        kept = [index for index in range(len(text)) if index not in stray]
        closed_up = find_personal("".join(text[index] for index in kept))
        hits += [_Hit(kind, kept[start], kept[end - 1] + 1) for kind, start, end in closed_up]
    return hits


def _stray_spaces(text: str) -> set[int]:
    """Spaces that OCR saw inside an email address, or between widely set digits."""
    stray = {match.start() for match in _STRAY_SPACE.finditer(text)}
    for run in _SPACED_DIGITS.finditer(text):
        if sum(len(group) == 1 for group in run[0].split()) >= 2:
            stray.update(index for index in range(*run.span()) if text[index] == " ")
    return stray


def _looks_like_key(token: str) -> bool:
    """Random base62 keeps changing between capitals, small letters and digits. Names and paths do not."""
    if _MISREAD_PREFIX.match(token):
        return True
    if not (re.search("[a-z]", token) and re.search("[A-Z]", token)) or re.search(r"\d{8}", token):
        return False
    in_words = sum(map(len, re.findall(r"[A-Z]?[a-z]{3,}", token)))
    pieces = re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]+|[a-z]|\d+", token)
    return in_words < 0.55 * len(token) and len(pieces) >= 0.36 * len(token)


def _headings(placed: Sequence[Placed]) -> dict[Placed, Heading]:
    """What each line is said to be, by the label to its left or at the top of its column."""
    labels = {line: _label(line.text) for line in placed}
    tops: dict[Placed, Placed | None] = {}
    headings: dict[Placed, Heading] = {}
    for line in placed:
        above = line.above
        top = tops[line] = tops[above] if above and _is_value(above.text) and not labels[above] else above
        # A label with a value beside it speaks for that value, not for what is below.
        column = labels[top] if top and not _has_value_beside(top) else None
        near = line.before and line.left - line.before.right < 20 * line.height
        row = labels[line.before] if line.before and near else None
        # Under a row of headers, "Card" to the left is a cell and no label.
        in_table = top and any(other and labels[other] for other in (top.before, top.after))
        headings[line] = None if labels[line] else (column or row) if in_table else (row or column)
    return headings


def _has_value_beside(label: Placed) -> bool:
    value = label.after
    return value is not None and value.left - label.right < 4 * label.height and _is_value(value.text)


def _label(text: str) -> Heading:
    text = re.sub(r"\(.*\)", "", text).strip(" :*")
    if len(text) > 30 or text.count(" ") > 3 or re.search(r"[\d@=?]", text):
        return None
    return "secret" if is_secret_name(text) else topic_of(text)


def _is_value(text: str) -> bool:
    """As against a heading, a button or a hint, which are in Chinese or start with a capital."""
    return bool(re.search(r"[\d@]|^[a-z-]|^\S*[a-z][A-Z!#$%&]\S*$|^X$", text))


def _paths(path: list[Placed]) -> Iterator[list[Placed]]:
    """Each way that a value at the end of the path's first line may go on."""
    last = path[-1]
    if len(path) == _MOST_LINES or not last.text[-1].isascii():
        return
    if len(path) > 1 and re.search(r"[^ -~]|[a-z]{2} [A-Za-z]{2}|[,:;]", last.text):
        return
    first = last
    while first.before and first.left - first.before.right < 0.15 * first.height:
        first = first.before
    below = [line for line in last.next_row if line.overlaps(last)][:1]
    margin = [line for line in last.next_row if abs(line.left - first.left) < last.height][:1]
    onward = [last.after] if last.after and last.adjoins(last.after) else []
    for line in dict.fromkeys([*below, *margin, *onward]):
        if line.text[0].isascii() and line not in path and not _starts_anew(line):
            yield [*path, line]
            # A run of full rows is followed one way only, or a dense table would take for ever.
            if len(path) < 3 or line in below or len(line.text) <= 6:
                yield from _paths([*path, line])


def _starts_anew(line: Placed) -> bool:
    """Whether the line has a label of its own in a list of labels and values."""
    label = line.before
    if not label or not label.above or _is_value(label.text) or _is_value(label.above.text):
        return False
    if len(label.text) == 1 or label.text.islower() or name_at(f"{label.above.text} {label.text}"):
        return False  # what stands before it wrapped too
    return label in label.above.next_row and abs(label.middle - line.middle) < line.height / 3


def _across(path: list[Placed], heading: Heading, patterns: Patterns) -> Iterator[tuple[Placed, _Hit]]:
    """The pieces of a value that starts in the first line and ends in the last."""
    first, last = path[0], path[-1]
    steps = list(itertools.pairwise(path))
    if any(following is line.after for line, following in steps):
        heading = None  # it says nothing of the next column
    if heading == "secret" and (len(first.text) < 12 or first.text.endswith(('"', ","))):
        heading = None  # it is complete, and what follows is another value
    # A line may have wrapped at a space or within a word.
    spellings = {
        first.text + "".join(_joint(line, following, wrap) + following.text for line, following in steps)
        for wrap in ("", " ")
    }
    for text in spellings:
        for hit in _detect(text, None if heading == "secret" and " " in text else heading, patterns):
            end = hit.end - (len(text) - len(last.text))
            if hit.start < len(first.text) and end > 0 and _is_one_value(path, hit, end, patterns):
                yield first, hit._replace(end=len(first.text))
                yield from ((line, _Hit(hit.kind, 0, len(line.text))) for line in path[1:-1])
                yield last, _Hit(hit.kind, 0, end)
            elif hit.kind == "secret" and len(path) == 2 and end > 0:
                # The break is in the name, as with `pass` / `word=…` in a terminal, or just after it.
                start = hit.start - (len(text) - len(last.text))
                value = text[hit.start : hit.end]
                follows_colon = start == 0 and first.text.endswith(":") and _is_value(value)
                named = text[hit.start - 1] == "=" or follows_colon
                if start >= 0 and named and not _AMOUNT_OR_DATE.match(value):
                    yield last, _Hit(hit.kind, start, end)


def _joint(line: Placed, following: Placed, wrap: str) -> str:
    return " " if following is line.after and not line.overlaps(following) else wrap


def _is_one_value(path: list[Placed], hit: _Hit, end: int, patterns: Patterns) -> bool:
    """Whether lines that read as one value when joined are not merely neighbours, as in a list."""
    first, last = path[0], path[-1]
    pieces = [first.text[hit.start :], *(line.text for line in path[1:-1]), last.text[:end]]
    alone = first.text if hit.kind == "secret" else pieces[0]
    head = any(own.end == len(alone) for own in _detect(alone, None, patterns))
    if hit.kind == "own":
        return not head
    words = [*_WORD.findall(first.text)[-1:], *(w for line in path[1:] for w in _WORD.findall(line.text)[:1])]
    if any(_AMOUNT_OR_DATE.fullmatch(word) for word in words):
        return False
    if hit.kind in ("secret", "email"):
        # These have no set length and no checksum, so almost any neighbour would fit.
        is_number = any(re.fullmatch(r"[A-Z]{0,4}[\d -]{8,}", piece) for piece in pieces)
        if is_number and not re.match(r"\d{0,4}@", pieces[1]):
            return False
        is_closed = hit.kind == "secret" and first.text.endswith((",", ";"))
        starts_anew = re.match(r"[A-Za-z_]{3,}[:=]|[A-Z][a-z]{3,} ", last.text) and "." not in pieces[-1]
        if is_closed or (head and last.text.istitle() and is_wording(last.text)) or (head and starts_anew):
            return False
        return all(_ran_out_of_room(line, following) for line, following in itertools.pairwise(path))
    # A number that is whole in itself goes on only if there are longer ones of its kind.
    digits = sum(map(str.isdigit, pieces[0].replace("+86", "+")))
    return not head or (digits < 11 if "+" in pieces[0] else hit.kind != "phone" and digits < 18)


def _ran_out_of_room(line: Placed, following: Placed) -> bool:
    if following is line.after or line.text.endswith("-"):
        return True
    return line.right > following.right - line.height

"""Names that no label announces: in a contact list, a mailbox or a sentence, or a second time."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from handraise.redaction.labels import label_of, names_things, past_icon
from handraise.redaction.lexicon import is_only_a_name, kind_of, tagged
from handraise.redaction.lines import Piece, Placed
from handraise.redaction.people import HAN, LATIN, NO_HAN_NAME, SURNAMES, is_common, is_firm, name_at

Span = tuple[int, int]

_THINGS = re.compile(
    r"(?i)(?:product|item|shop|store|vendor|supplier|brand|company|organi[sz]ation|city|state|country|file"
    r"|colou?r)s?(?: name)?:?|(?:商品|产品|店铺|门店|供应商|品牌|公司|城市|地区|省份|文件)(?:名称?)?:?"
)
_PLACE = re.compile(
    r"(?:San|Santa|Los|Las|El|St|Saint|Fort|Port|Lake|Mount|Hong|Sri|Costa|Puerto|Saudi|Sierra|Buenos)\b"
    r"|.* (?:Street|Road|Avenue|Beach|Island|County|University|College|Airport)$"
)
_CALENDAR = re.compile(r"(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat)\.?|[AP]M")
# These are names as well, so it takes the next word to tell.
_COMMAND = re.compile(
    r"(?:Mark|Bill|Grant|Chase|Max) (?:(?:as|all|to)\b|(?:paid|(?:un)?read|done|complete|access|later)$)"
)
_BEFORE_A_NAME = re.compile(r"(?:Call|Email|Message|Pay|Invite|Remove|Delete|Edit|View|Open|Ask|Block) ")
_SHORTENED = re.compile("Mrs?|Ms|Dra?|Prof|Dipl|Ing|Lic|Sra?|Jr|Eng|Sc")
_TITLES = re.compile(rf"\b(?:(?:{_SHORTENED.pattern})\.[ -]|(?:Herr|Frau|Miss|Sir) )+$")
_DEGREE = re.compile(r",? (?:[BM]\.[A-Z][a-z]*\.?|[JS]r\b\.?|(?:MD|PhD|MBA|I[IV]I?)\b)")
_SYLLABLE = (
    r"(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])(?:[iu]?(?:ang|ong|an|ao|ai)|[ei]ng|[eiu]n|ei|ou|i[eu]|u[eio]|[aeiou])"
)
_PINYIN = re.compile(rf"(?:{_SYLLABLE}){{1,2}}")
_PINYIN_SURNAME = re.compile(
    "wang|li|zhang|liu|chen|yang|huang|zhao|wu|zhou|xu|sun|ma|zhu|hu|guo|he|lin|gao|luo|zheng|liang|xie|song"
    "|tang|deng|han|feng|cao|peng|zeng|xiao|tian|dong|pan|yuan|cai|jiang|yu|du|ye|cheng|wei|su|lu|ding|ren"
)
_FREQUENT_SURNAMES = SURNAMES[:100]
_DOUBLE_SURNAME = re.compile("欧阳|司马|上官|诸葛|令狐|慕容|皇甫|司徒|夏侯")
_NEVER_IN_A_NAME = (
    "的了和与及在是说给把被向对于已将请等发让从到为也都就吗呢吧啊你我他她们有要来去省市区县路街"
)


def find_unlabelled(placed: Sequence[Placed], known: Sequence[Piece]) -> list[Piece]:
    """`known` is what labels gave away."""
    lines = [line for line in placed if not label_of(line.text)]
    found = [
        Piece("names", line, *span)
        for line in lines
        if (spans := [*_latin(line.text), *_chinese(line.text)]) and not _is_thing(line)
        for span in spans
    ]
    found += _peers(found, lines)
    return [*found, *_repeats([*known, *found], placed)]


def _is_thing(line: Placed) -> bool:
    """Under Brand, "Calvin Klein" is nobody."""
    if (
        line.before
        and _THINGS.fullmatch(line.before.text)
        and line.left - line.before.right < 4 * line.height
    ):
        return True
    top = line.above
    while top and abs(top.left - line.left) < line.height:
        if label := label_of(top.text):
            return label == "title" and names_things(top)
        if _THINGS.fullmatch(top.text):
            return top is line.above or len(top.row) > 1
        top = top.above
    return False


def _latin(text: str) -> Iterator[Span]:
    if text.istitle() and is_only_a_name(text):
        yield 0, len(text)
    for run in LATIN.finditer(text):
        if re.match(r"[\w@/.]", text[run.start() - 1 : run.start()], re.ASCII):
            continue
        if re.fullmatch(r"\w+, \w+", text) and [*map(kind_of, text.split(", "))] == ["surname", "given"]:
            yield run.span()
        for part in re.compile("[^, ][^,]*").finditer(text, *run.span()):
            if not is_firm(part[0]) and not _PLACE.match(part[0]):
                yield from _among_capitals(text, *part.span())


def _among_capitals(text: str, start: int, end: int) -> Iterator[Span]:
    """In "Call Mei Li Today" not every capital starts a name."""
    words = list(re.compile(r"[A-ZÀ-Þ][^ .…]*").finditer(text, start, end))
    words = [each for each in words if len(each[0]) > 1 and not _CALENDAR.fullmatch(each[0])]
    words = [
        each for each in words if not text.startswith(".", each.end()) or not _SHORTENED.fullmatch(each[0])
    ]
    if len(words) > 2 and re.match(",? [a-z]", text[words[-1].end() :]) and not _is_listed(words[-1][0]):
        words.pop()  # it starts a job title or a subject
    at = 0
    while at + 1 < len(words):
        is_alone = len(words) == 2 or (len(words) == 3 and at == 0 and kind_of(words[2][0]) == "surname")
        first, second = (each[0].removesuffix("'s") for each in words[at : at + 2])
        if not _is_name(first, second, is_alone and (end == len(text) or not _is_ordinary(first))):
            at += 1
            continue
        last = at + 1
        while last + 1 < len(words) and _continues(words[last + 1][0]):
            last += 1
        title, degree = _TITLES.search(text, 0, words[at].start()), _DEGREE.match(text, words[last].end())
        yield (title or words[at]).start(), (degree or words[last]).end()
        at = last + 1


def _is_listed(word: str) -> bool:
    return kind_of(word) in ("given", "surname") and not is_common(word)


def _continues(word: str) -> bool:
    return _is_listed(word) or not (_is_ordinary(word) or re.search("(?:[eo]r|ian|ant)$", word))


def _is_ordinary(word: str) -> bool:
    return is_common(word) or kind_of(word) in ("ordinary", "either")


def _is_name(first: str, second: str, is_alone: bool) -> bool:
    for surname, given in ((first.lower(), second.lower()), (second.lower(), first.lower())):
        if _PINYIN_SURNAME.fullmatch(surname) and _PINYIN.fullmatch(given) and not is_common(given):
            return True
    kinds = kind_of(first), kind_of(second)
    if is_common(first) or is_common(second):
        return False
    if kinds[0] == "given":
        return kinds[1] != "ordinary" or (is_alone and is_only_a_name(first))
    if not is_alone or first.isupper() or second.isupper():
        return False
    # A given name that is a word as well (Will, Hunter) needs a known surname after it.
    if kinds[0] == "ordinary" and first not in ("Will", "May", "Hope"):
        return False
    return kinds[1] == "surname" or not (_is_ordinary(first) or _is_ordinary(second))


def _chinese(text: str) -> Iterator[Span]:
    # A name of two characters is often spaced to the width of three, and OCR adds spaces of its own.
    for run in re.finditer(f"(?<!{HAN} ){HAN} {HAN}{{1,2}}$|{HAN}{{2,}}", text):
        if _is_chinese_name(run[0].replace(" ", "")):
            yield run.span()
        elif len(run[0]) > 3 and not re.search("公司|集团|[店厂]$", run[0]):
            yield from ((run.start() + start, run.start() + end) for start, end in _in_sentence(run[0]))


def _is_chinese_name(text: str) -> bool:
    if _DOUBLE_SURNAME.match(text):
        return len(text) in (3, 4)
    if len(text) > 3 or text[0] not in SURNAMES or NO_HAN_NAME.search(text) or text[-1] in _NEVER_IN_A_NAME:
        return False
    words = tagged(text)
    if len(words[0][0]) > 1:
        return words[0][1].startswith("nr") or words[0][1] == "x"
    return text[0] in _FREQUENT_SURNAMES or words[1][1].startswith("nr")


def _in_sentence(text: str) -> Iterator[Span]:
    words, start = tagged(text), 0
    if not any(tag[0] in "vpcur" for _, tag in words):
        # A string of nouns is a product (and the dictionary takes 白玉 for a person),
        # or else a name and a job title.
        if text[0] not in SURNAMES[:50]:
            return
        words = words[:2]
    for (word, tag), (following, its_tag) in zip(words, [*words[1:], ("", "")], strict=True):
        is_named = tag.startswith("nr") or (len(word) == 1 and its_tag.startswith("nr"))
        if is_named and word[0] in SURNAMES:
            # The dictionary knows few whole names, and cuts the others in two.
            goes_on = len(word + following) <= 3 and not set(following) & set(_NEVER_IN_A_NAME)
            name = re.sub("(?:先生|女士|小姐)$", "", word + following * goes_on)
            if _is_chinese_name(name) and len(name) > (1 if word[0] in _FREQUENT_SURNAMES else 2):
                yield start, start + len(name)
        start += len(word)


def _peers(found: Sequence[Piece], lines: Sequence[Placed]) -> list[Piece]:
    """In a list of people, one whose name is in no list stands where the others do."""
    named = {piece.line for piece in found if piece.start <= 3 and piece.end >= len(piece.line.text) - 1}
    peers = []
    for line in lines:
        start = past_icon(line.text)
        if verb := _BEFORE_A_NAME.match(line.text, start):
            start = verb.end()
        if line in named or name_at(line.text, start, sure=True) != len(line.text) or _is_thing(line):
            continue
        rows = sorted(other.middle for other in named if abs(other.left - line.left) < 0.4 * line.height)
        if len(rows) < 3:
            continue
        # A job title under each name stands in the same column, but out of step.
        step = median(b - a for a, b in pairwise(rows))
        gap = min(abs(line.middle - row) for row in rows)
        is_word = line.text.isascii() and all(map(_is_ordinary, line.text[start:].split()))
        if not is_word and any(abs(gap - n * step) < 0.3 * line.height for n in (1, 2)):
            peers.append(Piece("names", line, start, len(line.text)))
    return peers


def _repeats(pieces: Sequence[Piece], placed: Sequence[Placed]) -> Iterator[Piece]:
    """A name that is covered in the table must not stay in the heading above it, whole or in part."""
    names = {piece.text[past_icon(piece.text) :].strip(" .…") for piece in pieces if piece.kind == "names"}
    words = {name: re.findall(r"[^\W\d_][\w'’-]+", name) for name in names if not re.search(HAN, name)}
    spellings = {
        " ?".join(map(re.escape, name.replace(" ", ""))) for name in names - {*words} if len(name) > 1
    }
    for each in words.values():
        orders = (each, each[-1:] + each[:-1]) if len(each) > 1 else ()
        spellings.update(rf"(?<![a-z])(?:{'[ ,._]{0,2}'.join(order)})(?![a-z])" for order in orders)
    whole = re.compile("|".join(sorted(spellings, key=len, reverse=True)) or "(?!)", re.IGNORECASE)
    parts = {word for each in words.values() for word in each if len(each) == 1 or not _is_ordinary(word)}
    for line in placed:
        yield from (Piece("names", line, *each.span()) for each in whole.finditer(line.text))
        for word in re.finditer(r"(?<![\w-])[A-ZÀ-Þ]\w+(?![\w-]| ?\d)", line.text):
            if word.start() == 0 and _is_command(line.text):
                continue
            if word[0] in parts and not _is_in_another_name(line.text, *word.span()) and not _is_thing(line):
                yield Piece("names", line, *word.span())


def _is_command(text: str) -> bool:
    """A Mark among the customers must not cost "Mark Paid" its first word."""
    return bool(_COMMAND.match(text.capitalize()))


def _is_in_another_name(text: str, start: int, end: int) -> bool:
    """As Smith is in "Smith Ltd" and in "Smith and Sons"."""
    is_partner = re.fullmatch(r"\w+, \w+ (?:and|&) \w+", text)
    return bool(is_partner) or is_firm(" ".join(text[start:].split()[:3]))

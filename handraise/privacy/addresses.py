"""Where the street addresses in a text are, in English or Chinese.

An English one needs a house number and capitalised words, so that a mask cannot hide a command.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Address(NamedTuple):
    start: int
    end: int
    street: tuple[int, int]  # the part that is finer than a town or district


def _any_of(words: str) -> str:
    return "(?:{})".format("|".join(form for word in words.split() for form in (word, word.upper())))


_WAY = _any_of(
    "Street St Avenue Ave Road Rd Boulevard Blvd Lane Ln Drive Dr Court Ct Place Pl Terrace Way Circle Cir"
    " Parkway Pkwy Highway Hwy Square Sq Trail Crescent Close Alley Plaza Grove Gardens Mews Row Walk Hill"
    " Broadway Crossing Turnpike Pike Expressway Freeway Heights Quay Parade"
)
_STATE = (
    "(?:A[AEKLPRSZ]|C[AOT]|D[CE]|F[LM]|G[AU]|HI|I[ADLN]|K[SY]|LA|M[ADEHINOPST]|N[CDEHJMVY]|O[HKR]|P[ARW]|RI"
    "|S[CD]|T[NX]|UT|V[AIT]|W[AIVY]|ON|QC|BC|AB|MB|SK|NS|NB|NSW|VIC|QLD)"
)
_WORD = r"(?:[A-Z][A-Za-z'’-]{0,24}+\.?|\d{1,3}(?:st|nd|rd|th))"
_NUMBER = r"(?<![\w.,:/$€£¥#-])\d{1,6}[A-Za-z]?(?:[-/]\d{1,4})?"
_UNIT = (
    rf"(?:\b{_any_of('Apt Apartment Suite Ste Unit Flat Floor Fl Room Studio Building Bldg')}\.? ?#?|#)"
    r"(?:\d{1,5}[A-Za-z]?|[A-Z]\d{0,4})\b"
)
_GAP = r"(?:,[ \n]?|[ \n])"
_POSTCODE = r"(?:[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d)"
_TOWN = rf"{_WORD}(?: {_WORD}){{0,3}}?"
_POSTAL_TOWN = (
    rf"{_TOWN}(?:{_GAP}{_STATE}[ \n]?(?:\d{{4,5}}(?:-\d{{4}})?|{_POSTCODE})|{_GAP}{_POSTCODE})(?![\w]|[.,]\d)"
)
_ENGLISH = re.compile(
    rf"""(?P<street>(?:{_UNIT}{_GAP})?(?:
            {_NUMBER}(?:[ ]{_WORD}){{1,4}}[ ]{_WAY}\b(?:\.?[ ][NS]?[EW]?\b(?<![ ]))?(?:\.?{_GAP}{_UNIT})?
          | \bP\.?[ ]?O\.?[ ](?:Box|BOX)[ ]\d{{1,6}}
          | \b(?:Unit|PSC)[ ]\d{{1,4}},?[ ]Box[ ]\d{{1,4}}
          # Any other street counts by what follows it.
          | {_NUMBER}(?:[ ]{_WORD}){{1,4}}{_GAP}{_UNIT}
          | {_NUMBER}(?:[ ]{_WORD}){{1,4}}(?={_GAP}{_POSTAL_TOWN})
        ))(?:\.?{_GAP}{_POSTAL_TOWN}
          | \.?,[ \n]{_WORD}(?:[ ]{_WORD}){{0,2}}(?<!\.)(?:,[ ]{_STATE}\b)?(?![\w:]))?
    """.replace(_UNIT, f"(?-x:{_UNIT})").replace(_POSTAL_TOWN, f"(?-x:{_POSTAL_TOWN})"),
    re.VERBOSE | re.ASCII,
)
# "2 Google Drive licences", "1 Hard Drive"
_GOODS = re.compile(
    r"(?i)\b(?:hard|flash|usb|ssd|disk|google|thumb|wheel|test|shared|state|external) drive\b|\b\d+ ?[GT]B\b"
)

_HAN = "[\u4e00-\u9fff]"
_PROVINCE = re.compile(
    "北京|天津|上海|重庆|河北|山西|辽宁|吉林|黑龙江|江苏|浙江|安徽|福建|江西|山东|河南|湖北|湖南"
    "|广东|海南|四川|贵州|云南|陕西|甘肃|青海|台湾|内蒙古|广西|西藏|宁夏|新疆|香港|澳门"
)
_ROAD = r"(?:(?<![线思电链网套回])路|街|大道|巷|弄|胡同|村)"
_COUNT = r" ?[0-9一二三四五六七八九十A-Za-z-]{1,6} ?"
_CORE = re.compile(
    rf"(?<={_HAN}|\d){_ROAD}[东西南北中甲乙]?(?:{_COUNT}段)?{_COUNT}(?:[号號](?!线)|[弄栋幢座组])"
    rf"|(?:小区|花园|公寓|大厦|[家嘉]园|苑|广场|新村|大院){_HAN}{{0,3}}?{_COUNT}(?:号楼|单元|[栋幢座室])"
    # With no number, it takes a town and a district to tell a road from a word that ends alike.
    rf"|[省市]{_HAN}{{1,8}}?(?<![地社专校])[区县镇市](?![域别分场]){_HAN}{{1,10}}?{_ROAD}"
)
_FINER = re.compile(
    rf"(?:{_HAN}{{0,10}}?{_COUNT}(?:号楼|单元|[号號弄栋幢座楼层室户期组区]))*"
    rf"(?:{_HAN}{{0,8}}?(?:小区|花园|公寓|大厦|[家嘉]园|苑|广场|中心))?"
    r"(?: ?\d{3,6}(?![.,]?\d{2}[\d.]|\d|\.\d|[元件个]))?"
)
_LEAD = re.compile(rf"(?:(?![到至在往于是为给址寄的从去了]){_HAN}|(?<={_HAN})\d{{1,3}}(?={_HAN}|$)){{0,30}}$")
_REGION = re.compile(rf"(?:{_HAN}{{2,9}}?(?:省|自治[区州]|市|(?<![小社园])区|县)){{0,3}}")
_HINT = re.compile(r"\d[A-Za-z]? [A-Z0-9]|B[Oo][Xx] \d")


def find_addresses(text: str) -> Iterator[Address]:
    """`text` has been through `narrow`."""
    for match in _ENGLISH.finditer(text) if _HINT.search(text) else ():
        if not _GOODS.search(match[0]):
            yield Address(*match.span(), match.span("street"))
    done = 0
    while not text.isascii() and (core := _CORE.search(text, done)):
        earliest = max(done, core.start() - 30)
        lead = _LEAD.search(text, earliest, core.start())
        province = _PROVINCE.search(text, lead.start() if lead else core.start(), core.start())
        start = (province or lead or core).start()
        done = (_FINER.match(text, core.end()) or core).end()
        region = _REGION.match(text, start, core.end() - 1)
        yield Address(start, done, (region.end() if region else start, done))


_NAME = re.compile(
    r"(?i)(?:(?:ship(?:ping)?|bill(?:ing)?|delivery|home|street|postal|mailing|customer|recipient"
    r"|new|old|to)[ _-]?)*(?:address|addr|street)(?:[ _-]?line)?[ _-]?\d?|line[12]|.{0,4}[地住]址"
)
_STREET = re.compile(rf"(?=.*(?:\d|{_HAN}{{5}}))(?=.*(?: |{_HAN}))(?!.*[:@/;|&$`])[^,\n]{{2,100}}(?=,|\n|$)")


def named_street(name: str, text: str) -> tuple[int, int] | None:
    """In any country's form, up to the first comma, if `name` says that the text is an address."""
    street = _STREET.match(text[:200]) if _NAME.fullmatch(name[:40]) else None
    return street.span() if street else None

"""Where the ID, phone, card and account numbers and the email addresses in a text are.

Order numbers look much like these, so a number counts by its checksum, its grouping or its label.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

Kind = Literal["id", "phone", "card", "email"]
Topic = Literal["id", "phone", "card", "email", "money", "business"]


class Found(NamedTuple):
    kind: Kind
    start: int
    end: int


# One character for one, unlike NFKC, so that positions stay true.
_NARROW = (
    {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
    | dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), 0x20)
    | dict.fromkeys((0x2010, 0x2011, 0x2012, 0x2013, 0x2014, 0x2212), 0x2D)
)

_LABEL = re.compile(
    r"""(?P<id>身份证|身分證|证件号|护照|(?<![a-z])(?:id[ _]?(?:card|number|no)|national[ _]?id|passport|ssn))
      | (?P<phone>手机|手機|电话|電話|座机|联系方式
          |(?<![a-z])(?:(?:tele)?phone|mobile|tel|cell|fax|whatsapp)(?![a-z]))
      | (?P<card>银行卡|信用卡|借记卡|卡号|卡號|(?:银行|收款|付款)[账帐][号户]
          |(?<![a-z])(?:card|iban|bank[ _]?account)(?![a-z]))
      | (?P<email>邮箱|郵箱|(?<![a-z])e-?mail)
      | (?P<money>金额|合计|总额|余额|价格|(?<![a-z])(?:amount|total|balance|price)(?![a-z]))
      | (?P<business>订单|訂單|单号|流水|交易号|发票|时间|日期
          |(?<![a-z])(?:(?:order|invoice|tracking|waybill|transaction|reference|ref|sku)(?:[ _]?id)?
          |date|created|timestamp)(?![a-z]))""",
    re.VERBOSE | re.IGNORECASE,
)
# What may stand between a label and its value.
_FILLER = re.compile(r"(?:[\W_]|number|num|no|id|is|号码|编号|[号號码是为]|地址)*+", re.IGNORECASE)
_IMPERSONAL = ("money", "business")

_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]++@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}", re.ASCII)
_SEVEN_DIGITS = re.compile(r"(?:[^0-9]*+[0-9]){7}")  # no phone, card or ID number has fewer
_GROUPS = re.compile(r"[0-9]++(?:[ -][0-9]++)*+(?:[Xx](?![A-Za-z0-9]))?")
_GROUP = re.compile(r"[0-9Xx]+")
_PHONE = re.compile(
    r"""(?<![0-9A-Za-z+.-])(?:
        (?P<abroad>(?:\(\+[1-9]\d{0,2}\)|\+[1-9])(?:[ .-]?(?:\(\d{1,4}\)|\d)){6,14}+)
      | (?:1[ -])?(?:\([2-9]\d\d\)[ ]?|[2-9]\d\d-)[2-9]\d\d-\d{4} | [2-9]\d\d\.[2-9]\d\d\.\d{4}
      | (?:\(0(?:10|2\d|[3-9]\d\d)\)[ ]?|0(?:10|2\d|[3-9]\d\d)[ -])[2-9]\d{2,3}[ -]?\d{4}
      | 0[1-9](?:[ .]\d\d){4} | 07\d{3}[ ]\d{3}[ ]?\d{3} | 0[789]0-\d{4}-\d{4}
    )(?!-?\d)""",
    re.VERBOSE | re.ASCII,
)
_SOCIAL_SECURITY = re.compile(r"(?<![\w-])(?!000|666|9)\d{3}-\d\d-\d{4}(?![\w-])", re.ASCII)
_IBAN = re.compile(
    r"\b(?:A[DELTZ]|B[AEGHRY]|C[HRYZ]|D[EKO]|E[EGS]|F[IOR]|G[BEILRT]|H[RU]|I[ELQST]|JO|K[WZ]|L[BITUV]|M[CDEKTU]"
    r"|N[LO]|P[KLT]|QA|R[OSU]|S[AEIKM]|T[NR]|UA|XK)\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b",
    re.ASCII,
)
_LABELLED = re.compile(r"(?<![\w.])[A-Z]{0,2}\(?\d(?:[ ()-]{0,2}\d){6,18}+[Xx]?(?!-?\w)", re.ASCII)
_DATE = re.compile(r"(?:19|20)\d\d-\d\d?-\d\d?|\d\d?-\d\d?-(?:19|20)\d\d")

_MOBILE = re.compile(r"(?:(?:00)?86[ -]?)?1[3-9]\d(?:[ -]?\d{4}[ -]?\d{4}|\d \d{3} \d{4}|\d \d{4} \d{3})")
_CHINESE_ID = re.compile(
    r"(?:1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5]|71|8[1-3])\d{4}"
    r"(?:19\d|20[0-4])\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])\d{3}[\dXx]"
)
_CARD = re.compile(
    r"(?:4\d|5[1-8]|2[2-7]|35|6\d)\d{14}|3[47]\d{13}|(?:6[02]\d\d|9558|4367|4563|4213)\d{13,15}"
)
_CARD_GROUPING = re.compile(r"[2-69]\d{3}(?:(?:[ -]\d{4}){3}(?:[ -]\d{1,3})?|[ -]\d{6}[ -]\d{4,5})")

_MONEY_BEFORE = re.compile(r"(?:[¥￥$€£₩₹]|(?:CNY|RMB|USD|EUR|JPY|KRW|IDR|VND)) ?[+-]?$|\d\.$")
_MONEY_AFTER = re.compile(r"\.\d|,\d\d(?!\d)| ?(?:[元万亿円%]|CNY|RMB|USD|EUR|JPY|KRW|IDR|VND)")
_WORD_BEFORE = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9]+$|(?<![A-Za-z0-9])[A-Z0-9]+-$")
_CODE_AFTER = re.compile(r"[A-Za-z]{1,20}\d")


def narrow(text: str) -> str:
    """`text` with full-width forms, dashes and odd spaces as ASCII, at the same positions."""
    return text.translate(_NARROW)


def topic_of(label: str) -> Topic | None:
    """What the value after this text is, if the text ends in a label."""
    label = label[-40:]
    for match in _LABEL.finditer(label):
        if _FILLER.fullmatch(label, match.end()):
            return cast(Topic, match.lastgroup)
    return None


def find_personal(text: str, *, heading: Topic | None = None) -> list[Found]:
    """In order and without overlaps. `heading` is the topic of a label outside the text."""
    text = narrow(text)
    candidates = [*(_emails(text) if "@" in text else ()), *_accounts(text)]
    if _SEVEN_DIGITS.match(text):
        candidates += [*_numbers(text, heading), *_phones(text), *_labelled(text, heading)]
    found: list[Found] = []
    for item in sorted(candidates, key=lambda item: (item.start, -item.end)):
        if not found or item.start >= found[-1].end:
            found.append(item)
        elif item.end > found[-1].end:
            found.append(item._replace(start=found[-1].end) if item.kind != "email" else item)
    return found


def _topic_at(text: str, start: int, heading: Topic | None) -> Topic | None:
    return topic_of(text[max(0, start - 40) : start]) if start else heading


def _emails(text: str) -> Iterator[Found]:
    for match in _EMAIL.finditer(text):
        # git@host:repo and scheme://user@host name a machine, which an approver has to see.
        is_login = text.endswith("://", 0, match.start()) or match[0].startswith(("git@", "root@"))
        if not is_login and not match[0].endswith((".png", ".jpg", ".svg", ".webp")):
            yield Found("email", *match.span())


def _accounts(text: str) -> Iterator[Found]:
    for match in _SOCIAL_SECURITY.finditer(text):
        if _topic_at(text, match.start(), None) not in _IMPERSONAL:
            yield Found("id", *match.span())
    for match in _IBAN.finditer(text):
        # The last group may be a word that follows, such as EUR.
        for spelled in (match[0], match[0].rpartition(" ")[0]):
            iban = spelled.replace(" ", "")
            if len(iban) >= 15 and int("".join(str(int(c, 36)) for c in iban[4:] + iban[:4])) % 97 == 1:
                yield Found("card", match.start(), match.start() + len(spelled))
                break


def _numbers(text: str, heading: Topic | None) -> Iterator[Found]:
    """Chinese IDs and mobiles, and cards. A run of digit groups may hold several, or a date and then one."""
    for run in _GROUPS.finditer(text):
        groups = [group.span() for group in _GROUP.finditer(text, *run.span())]
        done = 0
        for index, (start, _) in enumerate(groups):
            if start < done or (index and text[start - 1] == "-"):
                continue
            for _, end in reversed(groups[index : index + 6]):
                if not 11 <= end - start <= 24 or (end < run.end() and text[end] == "-"):
                    continue
                kind = _kind_of(text[start:end])
                if not kind or not _stands_alone(text, start, end):
                    continue
                if not _explained(kind, text[start:end], _topic_at(text, start, heading)):
                    yield Found(kind, start, end)
                done = end
                break


def _explained(kind: Kind, spelled: str, topic: Topic | None) -> bool:
    """Whether a label outweighs the number's form. One order number in ten passes a card's checksum."""
    if kind == "id" or not spelled.isdigit():
        return False
    return topic == "money" or (topic == "business" and kind == "card" and not spelled.startswith("62"))


def _kind_of(spelled: str) -> Kind | None:
    digits = spelled.replace(" ", "").replace("-", "")
    if _MOBILE.fullmatch(spelled):
        return "phone"
    if _CHINESE_ID.fullmatch(digits):
        total = sum(int(digit) << (17 - place) for place, digit in enumerate(digits[:17]))
        if "10X98765432"[total % 11] == digits[17].upper() or digits != spelled or not digits.isdigit():
            return "id"
    grouped = _CARD_GROUPING.fullmatch(spelled)
    if grouped or _CARD.fullmatch(digits):
        total = sum(sum(divmod(int(digit) << place % 2, 10)) for place, digit in enumerate(digits[::-1]))
        # Some UnionPay cards have no check digit.
        if total % 10 == 0 or (digits.startswith("62") and (grouped or digits == spelled)):
            return "card"
    return None


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Neither an amount nor a part of a code such as SF1380013800012 or a hash."""
    before = text[max(0, start - 20) : start]
    if _is_money(text, start, end) or _CODE_AFTER.match(text, end):
        return False
    word = _WORD_BEFORE.search(before)
    return not word or (word[0].isalpha() and not word[0].isupper()) or topic_of(before) is not None


def _is_money(text: str, start: int, end: int) -> bool:
    before = text[max(0, start - 5) : start]
    # "1.13800138000" could be a numbered list, but "0.13800138000" is far more often a rate.
    return bool(_MONEY_BEFORE.search(before) or _MONEY_AFTER.match(text, end))


def _phones(text: str) -> Iterator[Found]:
    for match in _PHONE.finditer(text):
        spelled = match[0]
        if match["abroad"]:
            count = sum(map(str.isdigit, spelled))
            signed_amount = re.fullmatch(
                r"\+[\d ]+\.\d\d?|\+\d{1,9}|\+\d+0000|\+\d{1,3}([ .]\d{3}){2}", spelled
            )
            if count < 8 or signed_amount:
                continue
        if not _is_money(text, *match.span()) and _topic_at(text, match.start(), None) not in _IMPERSONAL:
            yield Found("phone", *match.span())


def _labelled(text: str, heading: Topic | None) -> Iterator[Found]:
    """Any long number under a label such as "Tel" or 护照, even a mistyped or misread one."""
    for match in _LABELLED.finditer(text):
        topic = _topic_at(text, match.start(), heading)
        if topic not in ("id", "phone", "card"):
            continue
        if _DATE.match(match[0]) or _is_money(text, *match.span()):
            continue
        # "Charge the card 12000000" is about money.
        if topic != "card" or sum(map(str.isdigit, match[0])) >= 12:
            yield Found(topic, *match.span())

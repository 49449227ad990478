"""The labels that announce a personal value, and what such a value looks like."""

import re
from functools import lru_cache
from typing import Literal

from handraise.privacy.categories import Kind
from handraise.privacy.personal_data import topic_of
from handraise.redaction.lines import Placed
from handraise.redaction.people import is_wording, name_at

# party: a person or a firm. title: a bare "Name", which may as well head products or files.
Label = Literal["name", "party", "title", "birth", "address", "id", "phone", "card", "email"]
KIND_OF: dict[str, Kind] = {
    "name": "names", "party": "names", "title": "names", "birth": "birth_dates", "address": "addresses",
    "id": "ids", "phone": "phones", "card": "cards", "email": "emails", "secret": "secrets",
}  # fmt: skip

_PERSON = (
    "customer|client|buyer|purchaser|recipient|receiver|consignee|contact|patient|employee|member|user|owner"
    "|author|assignee|reporter|payee|payer|beneficiary|(?:card|account|policy) ?holder|passenger|guest"
    "|applicant|candidate|sender|manager|driver|creator|tenant|borrower|person|requester|approver|reviewer"
    "|student|subscriber|correspondent|agent|staff|attendee|insured|salesperson"
)
_PATTERNS: dict[Label, str] = {
    "name": rf"(?:(?:{_PERSON})(?:'s)? )?(?:first|last|full|given|family|middle|real|legal|maiden|your) ?name"
    r"|surname|name on (?:card|account)|.{0,5}姓名|名字|[户戶]名",
    "party": rf"(?:(?:primary|emergency|billing|account|project) )?(?:{_PERSON})s?(?:(?:'s)? ?name| person)?"
    r"|(?:display|account) name|from|to|b?cc|attn|attention|[a-z]+ed (?:by|to)"
    r"|(?:bill|ship|sold|deliver|pay|paid) to"
    r"|.{0,4}(?:(?:收件|收货|收貨|寄件|发件|发货|联系|聯繫|聯絡|收款|付款|持卡|负责|申请|创建|经办|操作|审批"
    r"|审核|下单|购买|开户|借款|投保|被保|受益|提交|处理|乘车|入住|就诊|代表|法)人"
    r"|客户|客戶|顾客|买家|会员|用户|员工|患者|乘客|学生|司机|作者|业主|租客)(?:名称?)?",
    "title": "name",
    "birth": r"date of birth|birth ?(?:date|day)|d\.?o\.?b\.?|born(?: on)?"
    r"|.{0,4}(?:出生(?:日期|年月日?|时间)?|生日)",
    "address": r"(?:(?:street|home|shipping|billing|delivery|mailing|postal|residential|work|current"
    rf"|permanent|full|pickup|return|{_PERSON}) )?address(?: ?(?:line ?)?[12])?|street"
    r"|(?:收货|收貨|收件|寄件|发货|退货|配送|送货|详细|家庭|联系|通讯|邮寄|账单|居住|户籍|客户"
    r"|收件人|收货人|街道)?地址|.{0,2}住址",
}
_LABEL = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()), re.IGNORECASE)

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_CUT = r"(?: ?\.{2,}| ?…)"
_VALUES: dict[Label, re.Pattern[str]] = {
    "birth": re.compile(
        r"(?:19|20)\d\d ?[-/.年] ?\d\d?(?: ?[-/.月] ?\d\d? ?日?|月)?"
        r"|\d\d?[-/.]\d\d?[-/.]\d{2,4}|(?:19|20)\d{6}"
        rf"|{_MONTH} ?\d\d?(?:st|nd|rd|th)?,? ?\d{{4}}|\d\d?(?:st|nd|rd|th)?[ -]?{_MONTH},?[ -]?\d{{2,4}}"
        rf"|{_MONTH} \d\d?\b|\d\d?月\d\d?日|\d[\d/.-]+{_CUT}",
        re.IGNORECASE,
    ),
    "phone": re.compile(
        rf"[+(]*\d[\d ().x-]+{_CUT}|[+(]* ?\d(?:[ ().-]{{0,3}}\d){{6,16}}(?: ?(?:x|ext\.?) ?\d+)?"
    ),
    "id": re.compile(rf"[A-Z]{{0,2}}\d[\d -]{{2,}}{_CUT}"),
    "card": re.compile(rf"(?:[A-Z]{{2}})?\d[\dA-Z -]{{2,}}{_CUT}"),
    "email": re.compile(rf"[\w.+-]+ ?@\S*|[\w.+-]*[a-z\d]{_CUT}", re.ASCII),
}
_NO_STREET = re.compile(r"://|www\.|@|^[!-~]+$|^[\d\W]+$|^(?:Enter|Type|Search|Select|e\.g)|^请")
_NEXT_LABEL = re.compile(r"[ ,;|]+(?:[A-Z][a-z]+(?: [A-Za-z#]+)?|[\u4e00-\u9fff]{2,5}):")
_OF_THINGS = re.compile(
    r"(?i)\b(?:price|sku|stock|qty|quantity|size|modified|category|brand|version|weight|inventory|vendor"
    r"|supplier|manufacturer|product|file|shop|store)s?\b"
)
OF_PEOPLE = re.compile(r"(?i)\b(?:e-?mail|phone|mobile|role|age|gender|birth|birthday|position|salary)\b")
_ICON = re.compile(r"\S (?=\S\S)|[A-Z]{2} (?=\w+ \w|[^ -~])|[^\w\s(+]{1,2} ?|[^A-Za-z\s](?=[A-Z][a-z])")
_ANY_NUMBER = re.compile(r"(?:[^\d\s]{1,3} ?){0,2}\d(?:[^\s$¥€£]| (?=[\d(*x-])(?![\d,]+\.\d\d\b))*")
_NO_NUMBER = re.compile(
    r"[$¥€£元]|^\D*[\d,]+\.\d\d$|^\D*(?:(?:19|20)\d\d[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?![\d-])"
)
_DATE = re.compile(r"(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?\b|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d\b")


@lru_cache(4096)
def label_of(text: str) -> Label | None:
    """If the whole text is a label. Stars, colons and what OCR makes of sort arrows do not count."""
    if len(text) > 40:
        return None
    text = re.sub(r"\(.*\)|^[\W_]+|[\W_↑↓个]+$", "", text).strip().replace("_", " ")
    if match := _LABEL.fullmatch(text) or _LABEL.fullmatch(re.sub(r"^\S | \S$", "", text)):
        return next(name for name in _PATTERNS if match[name])
    topic = None if re.search(r"[\d@=?]", text) or text.count(" ") > 2 else topic_of(text)
    return None if topic in ("money", "business") else topic


def names_things(header: Placed) -> bool:
    """Whether a bare "Name" stands among "Price" and "Size" rather than "Email" and "Role"."""
    if header.after and (is_wording(header.after.text) or _OF_THINGS.fullmatch(header.after.text)):
        others = [line for line in header.row if line.left > header.left]
    else:
        others = [line for line in (header.above, header.below, header.below and header.below.below) if line]
    context = " | ".join(line.text for line in others)
    return bool(_OF_THINGS.search(context)) and not OF_PEOPLE.search(context)


def past_icon(text: str, start: int = 0) -> int:
    """Where a value starts. OCR reads an icon in front of it as any sign, digit or letter."""
    icon = _ICON.match(text, start)
    return icon.end() if icon else start


def number_in(text: str, start: int = 0) -> tuple[int, int] | None:
    """In a cell of a column of numbers: whatever has digits and is no date or amount, with its icon."""
    number = _ANY_NUMBER.match(text, start)
    if not number or sum(map(str.isdigit, number[0])) < 4 or _NO_NUMBER.search(number[0]):
        return None
    return number.span()


def value_at(label: Label, text: str, start: int = 0, *, sure: bool = False) -> int | None:
    """Where the value that starts here ends, if it is of the kind that the label announces."""
    if label in ("name", "party", "title"):
        return name_at(text, start, sure=sure)
    if label == "address":
        value = _NEXT_LABEL.split(text[start:])[0]
        end = start + len(value)
        has_detail = re.search(r"[\d,]|[\u4e00-\u9fff]{5}", value) or (sure and " " in value)
        return end if has_detail and not _NO_STREET.search(value) and not is_wording(value) else None
    match = _VALUES[label].match(text, start)
    return match.end() if match and (label == "birth" or not _DATE.match(text, start)) else None

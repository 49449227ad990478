"""Where the secrets in a text are.

A command with a masked secret is still approved in one click, so a match must not be able to hide
anything else. None holds a shell operator, a substitution or a further argument.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from handraise.privacy.private_keys import Span, private_key_lines

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ALWAYS = re.compile(r"(?:password|passwd|passphrase|passcode|secret|apikey|(?:auth|access|api)token)s?$")
_ALONE = frozenset(
    {"pwd", "otp", "totp", "cvv", "cvc", "authorization", "cookie", "cookies", "credential", "credentials"}
    | {"jwt", "mnemonic", "sessionid", "jsessionid", "phpsessid", "privatekey", "secretkey", "accesskey"}
)
# Words that name a secret only after one of these others.
_AFTER = {
    "key": "api access secret private signing encryption encrypt master app auth license subscription "
    "account aes ssh client routing admin",
    "code": "verification security sms otp totp mfa fa auth authorization recovery backup pin",
    "pass": "db user admin smtp mail redis mysql pg root proxy ftp ssh",
    "pin": "card atm user sim security payment",
    "phrase": "seed recovery pass secret",
}
# Tokens that are counted, traded or used for paging.
_PLAIN_TOKENS = frozenset(
    {"max", "min", "per", "page", "next", "pagination", "continuation", "sync", "idempotency", "stop", "eos"}
    | {"bos", "pad", "first", "last", "from", "to", "buy", "sell", "base", "quote", "input", "output"}
)
_SWITCHES = frozenset(
    {"is", "has", "no", "use", "ask", "show", "skip", "with", "require", "requires", "include", "allow"}
    | {"needs", "force", "should", "forgot"}
)
_CHINESE_NAME = "密码|密碼|口令|密钥|密鑰|秘钥|私钥|令牌|验证码|驗證碼|安全码"
# Every secret's name has one of these in it, and most words and texts have none.
_NAME_CLUE = re.compile("|".join(sorted({*_ALONE, *_AFTER, "secret", "token", _CHINESE_NAME})))


def is_secret_name(name: str) -> bool:
    """Whether an argument of this name holds a secret, whatever its value looks like."""
    if not _NAME_CLUE.search(name.lower()):
        return False
    if re.search(f"(?:{_CHINESE_NAME})$", name[-8:]):
        return not name.startswith("是否")
    words = [word.lower() for word in _WORD.findall(name)]
    if len(words) > 1 and words[-1] in ("value", "confirm", "confirmation", "hash"):
        words.pop()
    if not words or words[0] in _SWITCHES:
        return False
    before, last = ["", *words][-2:]
    if last == "token":
        return before not in _PLAIN_TOKENS
    if last in _AFTER:
        return before in _AFTER[last].split() or words == ["pin"]
    return last in _ALONE or _ALWAYS.search(last[-16:]) is not None


_AUTOCOMPLETE = frozenset({"current-password", "new-password", "one-time-code", "cc-csc"})
_ASIDE = re.compile(r"[(（].*?[)）]|(?i:\b(?:again|here|optional|required)\b)|[\W_]+$")


def is_secret_field(*names: str) -> bool:
    """Whether a field on a screen says, by its label, name, id or `autocomplete`, that it holds a secret."""
    return any(
        not _AUTOCOMPLETE.isdisjoint(name.lower().split())
        or any(
            is_secret_name(_ASIDE.sub("", each).strip()) for each in (name, *re.findall(r"\((.*?)\)", name))
        )
        for name in names
    )


# Printable ASCII, less spaces, quotes, brackets, separators and whatever a shell would act on.
_CHARACTER = r"(?:[A-Za-z0-9!#%*+./:=?@^_~-]|\$(?![({]|IFS))"
_VALUE = rf"(?![$-]|[.~]*/){_CHARACTER}++"
# A quote, however often it has been quoted again for a shell or escaped for JSON.
_QUOTE = r"""(?:(?:\\{0,8}+["']|\\{1,4}u002[27]){1,17})"""
# Between two words of a command: a space, or the comma of a list that was printed, as in a traceback.
_COMMA = rf"(?:{_QUOTE},[ ]?{_QUOTE})"
_GAP = rf"(?: |{_COMMA})"
HEADER_NAME = r"(?:[A-Z][A-Za-z]{0,20}|x)(?:-[A-Za-z]{1,20}){1,5}|[Aa]uthorization|Cookie"

_ISSUED = re.compile(
    r"""(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)
      # No word ends in one of these, so they count even when glued to one.
      | (?=gh[pousr]_[A-Za-z0-9]{20}|github_pat_|glpat-|GOCSPX-|whsec_|shpat_|dop_v1_|xox[a-z]-\d|AKIA)
    )(
        (?:sk|rk)[-_](?=[a-z_-]{0,40}[A-Z0-9])[A-Za-z0-9_-]{16,}
      | (?:gh[pousr]|hf|npm|gsk|whsec|shpat|dop_v1)_[A-Za-z0-9]{20,}
      | (?:github_pat_|glpat-|pypi-|ya29\.|GOCSPX-|xai-|AIza)[A-Za-z0-9_-]{20,}
      | (?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}
      | (?:AKIA|ASIA)[A-Z0-9]{16,}
      | (?:LTAI|AKID)[A-Za-z0-9]{12,}
      | hr_receipt_[0-9a-z]{1,60}_[0-9a-f]{40}
      | SEC[0-9a-f]{64}
      | SG\.[A-Za-z0-9_-]{16,}+\.[A-Za-z0-9_-]{16,}
      | eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]*
    )""",
    re.VERBOSE,
)
# In each, the first group is the secret. It is tried only on a text that has its clue, in any letter case.
_PLACED = [
    (clue, re.compile(pattern))
    for clue, pattern in (
        ("", _ISSUED),
        ("://", r"://[\w.%+-]{0,100}+:(?!\$)((?:[A-Za-z0-9!%*+.:=@^_~-]|\$(?![({]|IFS)){1,200})@"),
        (
            "bearer",
            r"(?i:\bbearer) +(?=[a-z]{0,40}[A-Z0-9._-][A-Za-z0-9])([A-Za-z0-9][A-Za-z0-9._~+/-]{7,}=*)",
        ),
        (
            "author",
            rf"(?i:authorization{_QUOTE}?[:=,] ?{_QUOTE}?(?:bearer|basic|token|bot|apikey)) +({_VALUE})",
        ),
        ("slack", r"hooks\.slack\.com/services/\w{1,20}/\w{1,20}/([A-Za-z0-9]+)"),
        ("/hook/", r"/open-apis/bot/v2/hook/([A-Za-z0-9-]+)"),
        ("telegram", r"api\.telegram\.org/bot\d{1,20}:([A-Za-z0-9_-]+)"),
        ("=", r"(?i:[?&](?:sig|signature|x-amz-signature))=([A-Za-z0-9%+/=_-]{16,})"),
        ("key=", r"[?&]key=(?=[A-Za-z-]{0,40}\d)([A-Za-z0-9-]{24,})(?![\w./])"),
        (
            "curl",
            rf"\bcurl\b[^\n;|&]{{0,200}}?{_GAP}(?:-u{_GAP}?|--user(?:=|{_GAP})){_QUOTE}?[\w.@-]{{0,100}}+:({_VALUE})",
        ),
        ("-p", rf"\b(?:mysql|mysqldump|mysqladmin|mariadb)\b[^\n;|&]{{0,200}}?{_GAP}-p{_QUOTE}?({_VALUE})"),
        ("-p", rf"\b(?:sshpass|docker login\b[^\n;|&]{{0,200}}?){_GAP}-p{_GAP}?{_QUOTE}?({_VALUE})"),
        ("redis-cli", rf"\bredis-cli\b[^\n;|&]{{0,200}}?{_GAP}(?:-a|--pass){_GAP}{_QUOTE}?({_VALUE})"),
        (
            "aws",
            rf"\baws\b[^\n;|&]{{0,200}}?{_GAP}set{_GAP}"
            rf"[\w.]{{0,60}}(?:secret_access_key|session_token){_GAP}{_QUOTE}?({_VALUE})",
        ),
        ("pass:", rf"{_GAP}-(?:pass|passin|passout|password){_GAP}{_QUOTE}?pass:({_VALUE})"),
        ("ssh-keygen", rf"\bssh-keygen\b[^\n;|&]{{0,200}}?{_GAP}-N{_GAP}?{_QUOTE}?({_VALUE})"),
        ("ssh-keygen", rf"\bssh-keygen\b[^\n;|&]{{0,200}}?{_GAP}-P{_GAP}?{_QUOTE}?({_VALUE})"),
        (
            "--",
            rf"\b(?:echo|printf)(?: -n| '?%s'?)? {_QUOTE}?({_VALUE}){_QUOTE}? ?\|"
            r"[^\n;|&]{0,200}?--(?:password-stdin|with-token)",
        ),
        ("'", rf"(?i:\b(?:identified by|password)) '({_VALUE})'"),
    )
]

_NAMED = re.compile(
    rf"""(?P<name>(?<![A-Za-z0-9_-])(?:(?i:api|secret|access|private|verification|security)[ ])?
            [A-Za-z0-9_-]++ | {_CHINESE_NAME})
        (?: {_QUOTE}?\]?(?P<sign>=(?!=)|[ \t]{{1,40}}=(?!=)>?+[ \t]{{0,40}}|[ ]?[:：][ \t]{{0,40}})
          | (?P<prose>[ ]is:?[ ]|[ ]?(?:是|为|改成|改为)[:：]?[ ]?)
          | (?P<space>[ ])
          | (?P<comma>{_COMMA})
          | (?<![\x00-\x7f])
        )(?={_QUOTE}?[!-~])""",
    re.VERBOSE,
)
_NAMED_VALUE = re.compile(rf"{_QUOTE}?({_VALUE})")
_QUOTED = re.compile(r"""\\.|'[^']*+'|"(?:\\.|[^"\\])*+"?""", re.DOTALL)
_PHRASE = re.compile(r"""(["'])([^\W_]{1,30}+(?: [^\W_]{1,30}+){0,23})\1""")
# These read their words as a command once more, so `ssh db TOKEN="x reboot"` does reboot.
REREADS = re.compile(r"(?<![\w.-])(?:ssh|eval|watch|xargs|parallel|(?:ba|da|z)?sh)(?=\s|$)")
_REMARKS = frozenset(
    {"true", "false", "null", "none", "nil", "yes", "no", "not", "required", "optional", "missing", "invalid"}
    | {"expired", "incorrect", "wrong", "changed", "reset", "the", "a", "str", "string", "bearer", "basic"}
    | {"token", "bot", "apikey"}
)

_PLAIN_BREAK = re.compile(r"(?:\s|\\[rn])*")
# A line's start, also where JSON has escaped the break, and the sign that a diff puts there.
_WRAPPING = re.compile(r"(?:(?P<escape>\\{1,4}[nrt])|^)(?:\+|-(?!----[A-Z]))?", re.MULTILINE)
_APOSTROPHE = r"""'"'"'|'\\''"""
_IN_SCRIPT = re.compile(f"{_APOSTROPHE}|.", re.DOTALL)
_IN_STRING = re.compile(r'\\["\\]|.', re.DOTALL)
_SCRIPT = re.compile(rf"\b(?:ba|da|z)?sh(?: [\w-]{{1,20}}){{0,6}}? -\w{{0,6}}c '((?:[^']|{_APOSTROPHE})*+)'")


def unwrapped(text: str) -> str:
    """The text without a diff's signs and JSON's escapes. Each character keeps its place."""

    def blank(wrapping: re.Match[str]) -> str:
        is_break = wrapping["escape"] and not wrapping["escape"].endswith("t")
        return ("\n" if is_break else "").ljust(len(wrapping[0]))

    return _WRAPPING.sub(blank, text)


def find_secrets(text: str) -> list[Span]:
    """The start and end of each secret, in order and without overlaps."""
    spans, bare = list(_in_quotes(text)), unwrapped(text)
    folded = text.casefold()
    patterns = [pattern for clue, pattern in _PLACED if clue in folded]
    for each in {text, bare}:
        spans += [match.span(1) for pattern in patterns for match in pattern.finditer(each)]
        spans += _named_values(each) if _NAME_CLUE.search(folded) else ()
    lines = list(set(private_key_lines(bare)))
    # A key's lines share one mask, unless a sign or a quote between them must stay in sight.
    spans += [
        (end, start)
        for (_, end), (start, _) in pairwise(sorted(lines))
        if end < start and _PLAIN_BREAK.fullmatch(text, end, start)
    ]
    merged: list[Span] = []
    for start, end in sorted([*spans, *lines]):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _in_quotes(text: str) -> Iterator[Span]:
    """In the line of `sh -c 'LINE'`, and in a string with escaped quotes, each read by itself."""
    script = _SCRIPT.search(text) if "c '" in text else None
    if script and not (REREADS.search(text, 0, script.start()) or REREADS.search(text, script.end())):
        yield from _unescaped(_IN_SCRIPT.finditer(text, *script.span(1)))
    if '\\"' in text and not REREADS.search(text):
        for quoted in _QUOTED.finditer(text):
            if quoted[0].startswith('"') and '\\"' in quoted[0]:
                yield from _unescaped(_IN_STRING.finditer(text, quoted.start() + 1, quoted.end()))


def _unescaped(matches: Iterator[re.Match[str]]) -> Iterator[Span]:
    """Each match stands for its last character."""
    characters = list(matches)
    for start, end in find_secrets("".join(each[0][-1] for each in characters)):
        yield characters[start].start(), characters[end - 1].end()


def _named_values(text: str) -> Iterator[Span]:
    # In `rm "token="a b "c"` the quote after the name closes a string, so what follows is no phrase.
    opening_quotes = {match.start() for match in _QUOTED.finditer(text)}
    done, is_reread = 0, REREADS.search(text) is not None
    for named in _NAMED.finditer(text):
        name, at = named["name"], named.end()
        if at < done or not is_secret_name(name):
            continue
        if named["comma"] and not re.fullmatch(rf"--.*|{HEADER_NAME}", name):
            continue
        is_option = named["space"] and name.startswith("--")
        may_be_phrase = (named["sign"] or is_option) and not (
            is_reread and (is_option or named["sign"] == "=")
        )
        if may_be_phrase and at in opening_quotes and (phrase := _PHRASE.match(text, at)):
            if phrase[2].lower() not in _REMARKS and not phrase[2].startswith(("Bearer ", "Basic ")):
                yield phrase.span(2)
            continue
        if not (match := _NAMED_VALUE.match(text, at)):
            continue
        done = match.end()
        value = match[1] if named["sign"] == "=" else match[1].rstrip(".:?")
        if value.lower() in _REMARKS or not value.strip("*") or "://" in value:
            continue
        # In a sentence, "the password is wrong" names no secret and "the password is hunter2" does.
        stated = named["sign"] or named["comma"] or is_option
        if stated or (len(value) >= 4 and re.search(r"[0-9@#$%]", value) and _reads_as_secret(named, value)):
            yield match.start(1), match.start(1) + len(value)


def _reads_as_secret(named: re.Match[str], value: str) -> bool:
    """After a bare space a file name, date or amount is likelier: `kubectl delete secret prod-db-1`."""
    if not named["space"]:
        return True
    is_password = re.search(f"(?i)pass(?:word|wd|code)$|{_CHINESE_NAME}", named["name"])
    return bool(is_password) and not re.search(r"[./:=-]", value)

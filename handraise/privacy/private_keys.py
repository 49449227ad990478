"""Where the lines of a private key are, also in a diff or a numbered listing of it."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_PEM_START = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_PEM_END = re.compile(r"-----END [A-Z ]{0,20}PRIVATE KEY")
# Between its lines: indentation, and what a comment, a quotation or a string in source code puts there.
_PEM_BREAK = r"""(?:\s|\\{1,4}[rn]|\\{0,4}["'`]|[,#>*\\]|(?://|[+.])(?=[\s"'])){0,200}+"""
_PEM_HEADERS = re.compile(rf"(?:{_PEM_BREAK}(?:Proc-Type|DEK-Info|Version): [\w,. -]{{1,80}}){{0,3}}")
_PEM_LINE = re.compile(
    rf"{_PEM_BREAK}((?:[A-Za-z0-9+/=]|\\/)++)(?=({_PEM_BREAK}(?:-----END|[A-Za-z0-9+/]{{63}}))?)"
)
_FULL_PEM_LINE = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{64}")
_LAST_PEM_LINES = 1000  # characters of a key that a diff's hunk may show without its first line

# What git, cat -n, grep -n and diff put around a line: colours, a word diff's brackets, a path, a number.
_DECORATION = re.compile(
    r"(?:(?:\x1b|\\{1,4}(?:u001b|x1b|033|e))\[[\d;]{0,20}[mK])++[+-]?(?!----[A-Z])|\[-|-\]|\{\+|\+\}"
    r"|(?:\x1b|\\{1,4}(?:u001b|x1b|033|e))\[[\d;]{0,20}[mK]"
    r"|^[ ]{0,12}(?:(?:[\w./-]{1,200}?[:-])?\d{1,7}(?:[ \t:→|]|-(?!----[A-Z]))"
    r"|[\w/-]{0,200}\.[\w./-]{1,40}:|[<>!] )",
    re.MULTILINE,
)
# How the encodings start: PKCS #1, PKCS #8 for RSA, Ed25519 and P-256, SEC 1, and OpenSSH's own.
_FIRST_LINE = re.compile(
    r"(?<![A-Za-z0-9+/])(?:MII[A-Za-z0-9+/]{3}IBA(?:AK|DAN)"
    r"|MC4CAQAwBQYDK2V|MIGHAgEAMBMG|MHcCAQEE|b3BlbnNzaC1rZXktdjE)"
)
_HUNK = re.compile(r"@@ [-+\d, ]{1,40} @@|^\W?\d[\d,]{0,20}c[\d,]{1,20}$", re.MULTILINE)
_TWO_FULL_LINES = re.compile(
    r"^ *+((?:[A-Za-z0-9+/]{63,64}|[A-Za-z0-9+/]{69,70}))\s++[A-Za-z0-9+/]{63,70}\s", re.MULTILINE
)
_PUBLIC_BLOCK = re.compile(r"-----BEGIN (?![A-Z ]{0,20}PRIVATE)[A-Z ]{1,40}-----[\sA-Za-z0-9+/=]*+")


def private_key_lines(text: str) -> Iterator[Span]:
    """The base64 lines of each key. Anything else between its markers stays in sight."""
    for each in {text, _blank(_DECORATION, text)}:
        yield from _between_markers(each)
        yield from _from_each(_FIRST_LINE, each, 0)
        if hunk := _HUNK.search(each):
            # A hunk may show neither marker. What is known to be public stays.
            yield from _from_each(_TWO_FULL_LINES, _blank(_PUBLIC_BLOCK, each), hunk.end())


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: " " * len(match[0]), text)


def _from_each(start: re.Pattern[str], text: str, at: int) -> Iterator[Span]:
    while found := start.search(text, at):
        lines = list(_key_lines(text, found.start()))
        yield from lines
        at = max(found.start() + 1, lines[-1][1] if lines else 0)


def _between_markers(text: str) -> Iterator[Span]:
    for begin in _PEM_START.finditer(text):
        yield from _key_lines(text, (_PEM_HEADERS.match(text, begin.end()) or begin).end())
    earlier = 0
    for end in _PEM_END.finditer(text):
        since, earlier = max(earlier, end.start() - _LAST_PEM_LINES), end.end()
        if first := _FULL_PEM_LINE.search(text, since, end.start()):
            yield from _key_lines(text, first.start())


def _key_lines(text: str, at: int) -> Iterator[Span]:
    follows_full_line = False
    while line := _PEM_LINE.match(text, at):
        # In a diff, the next key's first line may follow a last one.
        body, is_last = line[1].replace("\\", ""), line[2] is not None
        is_rest = body.endswith("=") or (follows_full_line and is_last and len(body) >= 16)
        # Short of a full line, a word or a path may be a command or its target.
        is_word = body == body.lower() or (len(body) < 63 and (body.isalpha() or "/" in body))
        if (is_rest or not is_word) and (is_last or len(body) >= 16):
            yield line.span(1)
        elif not (follows_full_line and is_last):
            return
        at, follows_full_line = line.end(), len(body) >= 63  # a leading + may have been taken for a sign

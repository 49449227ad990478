"""CEL as a list of tokens. The library shows no syntax tree, so expressions are read and rewritten here."""

import re
from collections.abc import Collection, Iterator, Sequence

Tokens = Sequence[str]

TOKEN = re.compile(
    r"""//[^\n]*|[bB]?[rR](?:\"\"\".*?\"\"\"|'''.*?'''|"[^"]*"|'[^']*')"""
    r"""|[bB]?(?:\"\"\"(?:\\.|.)*?\"\"\"|'''(?:\\.|.)*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
    r"""|(?:\d+\.\d+|\d+)[eE][+-]?\d+|\d+\.\d+|\w+|&&|\|\||[=!<>]=|\.\?|\[\?|\S""",
    re.DOTALL,
)
OPENING, CLOSING = ("(", "[", "[?", "{"), (")", "]", "}")


def tokens_of(source: str) -> list[str]:
    return [token for token in TOKEN.findall(source) if not token.startswith("//")]


def closing(tokens: Tokens, start: int) -> int:
    """The index of the bracket that closes the one at `start`."""
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens[index] in OPENING) - (tokens[index] in CLOSING)
        if depth == 0:
            break
    return index


def split(tokens: Tokens, separator: str) -> list[list[str]]:
    """At each separator that is in no bracket."""
    parts: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token in OPENING) - (token in CLOSING)
        if depth == 0 and token == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def text_of(token: str) -> str | None:
    """The value of a string literal that needs no unescaping."""
    plain = re.fullmatch(r""""([^"\\]*)"|'([^'\\]*)'""", token)
    return token[1:-1] if plain else None


def pattern_of(token: str) -> str | None:
    """The same, for a literal as patterns are written: raw, or with each backslash doubled."""
    found = re.fullmatch(r"""[rR](["'])([^"']*)\1|(["'])((?:[^"'\\]|\\\\)*)\3""", token)
    return found and (found[2] if found[1] else found[4].replace("\\\\", "\\"))


def paths(tokens: Tokens, roots: Collection[str]) -> Iterator[tuple[str, ...]]:
    """Each use of one of these variables, with the fields that are selected from it."""
    for index, token in enumerate(tokens):
        if token in roots and not is_field(tokens, index):
            end = index + 1
            while list(tokens[end : end + 1]) == ["."] and list(tokens[end + 2 : end + 3]) != ["("]:
                end += 2
            yield tuple(tokens[index:end:2])


def is_field(tokens: Tokens, index: int) -> bool:
    """A dot that follows nothing only says that a name is global."""
    return index > 1 and tokens[index - 1] == "." and bool(re.search(r"""[\w)\]}"']$""", tokens[index - 2]))

"""The commands in a shell line, and whether they are all that the line does."""

import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_JOINS = {"program", "list", "pipeline", "redirected_statement", "&&", "||", "|", ";"}
_COMMANDS = {"command", "declaration_command", "unset_command", "test_command"}
# A word that every shell reads as it stands. It has no pattern, no `$`, and no `~`, `=` or `#` in front.
_LITERAL = re.compile(
    r"""(?![~=#])(?:'[^']*'|"(?:[^"$`\\]|\\[^$`\n])*"|\\[^\s]|\\ |[\w@%+=:,./#^-]|(?<![=:])~)++"""
)
_DUPLICATION = re.compile(r"[12]?>&[12]")
_ASSIGNMENT = re.compile(r"\w+\+?=")
# Keywords, and the builtins that run their arguments, evaluate them or change the shell itself.
_NOT_A_PROGRAM = re.compile(
    r"\.|%.*|alias|bind|builtin|case|command|compgen|complete|coproc|declare|do|done|elif|else|emulate|enable"
    r"|esac|eval|exec|export|fc|fi|for|function|getopts|hash|history|if|in|jobs|let|local|mapfile|nocorrect"
    r"|noglob|print|read|readarray|readonly|repeat|select|set|setopt|shopt|source|then|time|trap|typeset"
    r"|ulimit|umask|unalias|unset|until|wait|while|zmodload"
)


class Reading(NamedTuple):
    commands: list[list[str]]  # a word that the shell would expand is given as it was written
    plain: bool


@lru_cache(maxsize=1)
def parse(line: str) -> Node:
    return Parser(Language(tree_sitter_bash.language())).parse(line.encode(errors="replace")).root_node


def read_line(line: str) -> Reading:
    source = line.encode(errors="replace")
    root = parse(line)
    commands = [_words(node) for node in _descend(root) if node.type in _COMMANDS]
    commands = [words for words in commands if words]
    is_text = all(each.isprintable() or each in "\t\n" for each in line)
    return Reading(commands, bool(commands) and is_text and not root.has_error and _is_plain(root, source))


def _descend(root: Node, through: set[str] | None = None) -> Iterator[Node]:
    """In the order of the text. Without recursion, since a line may nest without end."""
    ahead = [root]
    while ahead:
        yield (node := ahead.pop())
        if through is None or node.type in through:
            ahead += reversed(node.children)


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _words(command: Node) -> list[str]:
    skipped = (
        ("variable_assignment", "file_redirect", "herestring_redirect") if command.type == "command" else ()
    )
    texts = [text_of(each) for each in command.children if each.type not in skipped]
    return [shlex.split(text)[0] if _LITERAL.fullmatch(text) else text for text in texts]


def _is_plain(root: Node, source: bytes) -> bool:
    """Trusts only what it knows. The grammar differs from bash in corners, so the gaps are checked too."""
    parts = [node for node in _descend(root, _JOINS) if not (node.children and node.type in _JOINS)]
    ends = [0, *(node.end_byte for node in parts)]
    starts = [*(node.start_byte for node in parts), len(source)]
    gaps = [source[end:start] for end, start in zip(ends, starts, strict=True)]
    if any(gap.strip(b" \t\n") for gap in gaps):
        return False
    for index, node in enumerate(parts):
        follows_words = index > 0 and parts[index - 1].type not in _JOINS
        if node.type == "command":
            is_known = _is_simple(node, source) and not (follows_words and b"\n" not in gaps[index])
        elif node.type == "file_redirect":
            is_known = bool(_DUPLICATION.fullmatch(text_of(node))) and _is_space(gaps[index])
        elif node.type == "comment":
            is_known = bool(gaps[index]) or not follows_words
        else:
            is_known = node.type in _JOINS and follows_words and b"\n" not in gaps[index]
        if not is_known:
            return False
    return True


def _is_space(gap: bytes) -> bool:
    return bool(gap) and not gap.strip(b" \t")


def _is_simple(command: Node, source: bytes) -> bool:
    parts = command.children
    if not all(_is_space(source[first.end_byte : second.start_byte]) for first, second in pairwise(parts)):
        return False
    if not all(_LITERAL.fullmatch(text_of(each)) for each in parts) or _ASSIGNMENT.match(text_of(parts[0])):
        return False
    name, *rest = _words(command)
    # `printf -v`, `printf %n` and `test -v` take a variable's name, and run what its subscript holds.
    names_variable = name in ("printf", "test", "[") and any(
        each.startswith("-v") or re.search(r"%[^a-zA-Z]*[hjlLtz]*n", each) for each in rest
    )
    return not (_NOT_A_PROGRAM.fullmatch(name) or names_variable)

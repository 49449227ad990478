"""Reads programs.txt, whose head explains it, and a command's words by the rows of its program."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from handraise.model.effects import MARKS

_MARKS = frozenset({*MARKS, "settings"})
_VALUED = ("takes", "in", "out", "cd", "code", "pattern", "names")


class Row(NamedTuple):
    words: list[list[str]]  # the choices for each of the first operands
    conditions: list[list[str]]  # for each, the options or the later operands of which one must be there
    is_complete: bool  # no further operand may follow
    effects: frozenset[str]
    traits: dict[str, list[str]]


class Usage(NamedTuple):
    """One command, as its program reads it."""

    effects: set[str]
    traits: dict[str, list[str]]
    options: list[tuple[str, str | None]]
    operands: list[str]  # those after the subcommand
    subcommand: list[str]
    is_listed: bool

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, trait: str) -> list[str]:
        names = self.traits.get(trait, ())
        return [value for name, value in self.options if name in names and value is not None]


@cache
def _lines() -> list[str]:
    with open(os.path.join(os.path.dirname(__file__), "programs.txt"), encoding="utf-8") as file:
        return [line for line in file.read().replace("\n    ", "").splitlines() if line and line[0] != "#"]


@cache
def rows_of(program: str) -> list[Row]:
    """Only these are parsed, since a hook's process lives for one call."""
    return [
        _row(line) for line in _lines() if program in line and program in line.partition(" ")[0].split("|")
    ]


def _row(line: str) -> Row:
    pattern, _, meaning = line.partition(" = ")
    parts, said = pattern.split()[1:], meaning.split()
    traits = {name: values.split(",") for name, _, values in (each.partition("=") for each in said)}
    return Row(
        [each.split("|") for each in parts if each[0] not in "-@$"],
        [each.split("|") for each in parts if each[0] in "-@"],
        "$" in parts,
        _MARKS.intersection(said),
        {name: values for name, values in traits.items() if name not in _MARKS},
    )


def usage_of(rows: Sequence[Row], arguments: Sequence[str]) -> Usage:
    """A subcommand's row says how the words after it are read, so this goes round until no row is new."""
    found = [row for row in rows if not (row.words or row.conditions or row.is_complete)]
    for _ in range(5):
        depth = max((len(row.words) for row in found), default=0)
        traits = _joined(row.traits for row in found)
        options, operands = _split(arguments, traits, depth)
        earlier, found = found, [row for row in rows if _fits(row, options, operands)]
        if found == earlier:
            break
    plain = [row for row in found if row.effects and not row.conditions]
    effects = set(max(reversed(plain), key=lambda row: len(row.words)).effects if plain else [])
    for row in (each for each in found if each.conditions):
        effects = set(row.effects) if "only" in row.traits else effects | row.effects
    return Usage(effects, traits, options, operands[depth:], operands[:depth], bool(plain))


def _joined(each_rows: Iterable[dict[str, list[str]]]) -> dict[str, list[str]]:
    joined: dict[str, list[str]] = {}
    for traits in each_rows:
        joined |= {name: [*joined.get(name, ()), *values] for name, values in traits.items()}
    return joined


def _split(
    arguments: Sequence[str], traits: dict[str, list[str]], depth: int
) -> tuple[list[tuple[str, str | None]], list[str]]:
    valued = {name for trait in _VALUED for name in traits.get(trait, ())}
    options: list[tuple[str, str | None]] = []
    operands: list[str] = []
    rest = iter(arguments)
    for word in rest:
        name, equals, value = word.partition("=")
        if word == "--":
            options.append((word, None))
            operands += rest
        elif len(word) < 2 or word[0] != "-":
            operands.append(word)
            if len(operands) > depth and ("wraps" in traits or "script" in traits):
                operands += rest
        elif not operands and name in traits.get("global", ()):
            options.append((f"+{name[1:]}", value if equals else next(rest, "")))
        elif name in valued or word[1] == "-" or "long" in traits:
            name = next(
                (each for each in sorted(valued) if name not in valued and _shortens(name, each)), name
            )
            options.append((name, value if equals else next(rest, "") if name in valued else None))
        else:
            for index, letter in enumerate(word[1:], 2):
                if f"-{letter}" in valued:
                    options.append((f"-{letter}", word[index:] or next(rest, "")))
                    break
                options.append((f"-{letter}", None))
        if options and options[-1][0] == "-m" and "script" in traits:
            operands += rest
    return options, operands


def _shortens(given: str, option: str) -> bool:
    """GNU's programs and git take any start of a long option."""
    return len(given) > 2 and given.startswith("--") and option.startswith(given)


def _fits(row: Row, options: list[tuple[str, str | None]], operands: list[str]) -> bool:
    def holds(choice: str) -> bool:
        if choice[0] == "@":
            return any(_matches(each, choice[1:]) for each in operands[len(row.words) :])
        return any(
            _matches(name, choice) or ("only" not in row.traits and _shortens(name, choice))
            for name, _ in options
        )

    return (
        (len(operands) == len(row.words) if row.is_complete else len(operands) >= len(row.words))
        and all(
            any(_matches(word, each) for each in choices)
            for word, choices in zip(operands, row.words, strict=False)
        )
        and all(any(map(holds, choices)) for choices in row.conditions)
    )


def _matches(word: str, pattern: str) -> bool:
    if "*" not in pattern:
        return word == pattern
    if pattern[0] == pattern[-1] == "*":
        return pattern.strip("*") in word
    return word.startswith(pattern[:-1]) if pattern[-1] == "*" else word.endswith(pattern[1:])

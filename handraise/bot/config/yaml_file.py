"""Reads a YAML file of the config, and finds the line of a fault in it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from handraise.bot.config.faults import ConfigError, Fault, Place
from handraise.bot.config.yaml_lint import lint_yaml

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_QUOTING = "A value that starts with a sign, or holds `: `, needs quotes."


def parse_yaml(path: Path, data: bytes) -> Any:
    try:
        for line, message in lint_yaml(data):
            raise ConfigError(f"{path}:{line}: {message}")
        return YAML().load(data)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # What would follow is part of a value, and so perhaps of a password.
        cause = re.split(r" with value|(?<=undefined alias)|(?<=tag handle)", error.problem or "")[0]
        raise ConfigError(f"{path}:{line}: this is not valid YAML: {cause}. {_QUOTING}") from None
    except (YAMLError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise ConfigError(f"{path}: this cannot be read ({cause}). Save it as UTF-8 YAML.") from None


def expand(node: Any, place: Place, variables: Mapping[str, str | None], faults: list[Fault]) -> Any:
    """Plain values, with ${NAME} filled in. This follows parsing, so a value cannot add keys."""
    if isinstance(node, dict):
        return {key: expand(value, (*place, key), variables, faults) for key, value in node.items()}
    if isinstance(node, list):
        return [expand(value, (*place, index), variables, faults) for index, value in enumerate(node)]
    if isinstance(node, ScalarBoolean):
        return bool(node)
    if not isinstance(node, str):
        return node

    def value_of(found: re.Match[str]) -> str:
        value = variables.get(found[1]) or found[2]
        if value is None:
            faults.append(
                Fault(place, f"{found[1]} is not set; export it, or put it in .env beside this file")
            )
        return value or ""

    return _VARIABLE.sub(value_of, str(node))


def located(path: Path, data: bytes, faults: Sequence[Fault]) -> list[str]:
    tree = YAML().load(data) if faults else None
    return list(dict.fromkeys(f"{path}:{_locate(tree, each.place)}: {each.message}" for each in faults))


def _locate(node: Any, place: Place) -> str:
    """The line and dotted path of the deepest part of `place` that the file has."""
    line, path = 0, ""
    for part in place:
        if isinstance(node, CommentedMap) and part in (node.lc.data or {}):
            line, path = node.lc.key(part)[0], f"{path}.{part}"
        elif isinstance(node, CommentedSeq) and isinstance(part, int) and part < len(node):
            line, path = node.lc.item(part)[0], f"{path}[{part}]"
        elif str(part).startswith("("):  # which of several forms a value has
            continue
        else:
            break
        node = node[part]
    return f"{line + 1}: {path[1:]}" if path else "1"

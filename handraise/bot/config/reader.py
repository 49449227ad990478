"""Reads handraise.yaml, and says at which line it is wrong."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from handraise.bot.config.checks import cross_check
from handraise.bot.config.faults import ConfigError, Fault, Place, faults_of
from handraise.bot.config.keyring import check_stored_root
from handraise.bot.config.model import Config
from handraise.bot.config.unset import do_without, is_about_unset
from handraise.bot.config.yaml_lint import lint_yaml
from handraise.connectors.base import Connector, Finds
from handraise.connectors.registry import connector_class, connector_types
from handraise.routing.people.roster import Roster
from handraise.routing.router import Router
from handraise.util.files import TEXT_ENCODING
from handraise.util.spelling import nearest

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_MOST_BYTES = 8 * 1024 * 1024
_QUOTING = "A value that starts with a sign, or holds `: `, needs quotes."


@dataclass(frozen=True)
class Loaded:
    """A config that passed every check, with its connectors built."""

    path: Path
    data: bytes = field(repr=False)
    dotenv: Mapping[str, str | None] = field(repr=False)
    config: Config
    connectors: Mapping[str, Connector]
    unset: Sequence[str] = ()  # variables that it was read without, so that it cannot serve

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def data_dir(self) -> Path:
        return self.path.parent / self.config.data_dir.expanduser()

    def router(self, roster: Roster | None = None) -> Router:
        config, traits = self.config, {name: each.traits for name, each in self.connectors.items()}
        return Router(
            rules=config.rules,
            persons=config.people,
            roles=config.roles,
            schedules=config.schedules,
            people_from=config.people_from,
            tables=config.tables,
            connectors=list(self.connectors),
            roster=roster or Roster(),
            timezone=config.timezone,
            max_age=config.max_age,
            personal_connectors=[name for name, each in traits.items() if each.personal],
            fallback_connector=next((name for name, each in traits.items() if each.fallback), None),
            finding_connectors=[name for name, each in self.connectors.items() if isinstance(each, Finds)],
            agent_webhooks={name: agent.webhooks for name, agent in config.agents.items()},
        )


def load_config(
    path: Path,
    data: bytes | None = None,
    dotenv: Mapping[str, str | None] | None = None,
    *,
    needs_secrets: bool = True,
) -> Loaded:
    """With `data` and `dotenv`, as if the file and its .env held those."""
    try:
        if data is None and path.stat().st_size > _MOST_BYTES:
            raise ConfigError(f"{path}: a config may be 8 MB; is this the right file?")
        data = path.read_bytes() if data is None else data
        for line, message in lint_yaml(data):
            raise ConfigError(f"{path}:{line}: {message}")
        tree = YAML().load(data)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Run `handraise init`, or pass --config.") from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # What would follow is part of a value, and so perhaps of a password.
        cause = re.split(r" with value|(?<=undefined alias)|(?<=tag handle)", error.problem or "")[0]
        raise ConfigError(f"{path}:{line}: this is not valid YAML: {cause}. {_QUOTING}") from None
    except (YAMLError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise ConfigError(f"{path}: this cannot be read ({cause}). Save it as UTF-8 YAML.") from None
    if not isinstance(tree, CommentedMap):
        raise ConfigError(f"{path}:1: expected keys such as `people:` and `rules:`; see `handraise init`")

    def refuse(faults: Iterable[Fault]) -> None:
        if lines := dict.fromkeys(f"{path}:{_locate(tree, each.place)}: {each.message}" for each in faults):
            raise ConfigError("\n".join(lines))

    faults: list[Fault] = []
    dotenv = _dotenv(path.parent / ".env") if dotenv is None else dotenv
    plain = _expand(tree, (), {**dotenv, **os.environ}, faults)
    unset = [] if needs_secrets else do_without(plain, faults)
    refuse(each for each in faults if each not in unset)
    faults.clear()
    try:
        config = Config.model_validate(plain)
    except ValidationError as error:
        refuse(faults_of(error, Config))
    connectors = _connectors(config, faults)
    refuse(each for each in faults if not is_about_unset(each, unset))
    refuse(cross_check(config, connectors))
    names = sorted({each.message.partition(" ")[0] for each in unset})
    loaded = Loaded(path.resolve(), data, dotenv, config, connectors, names)
    if not config.secret_key:
        try:
            check_stored_root(loaded.data_dir)
        except OSError as error:
            refuse([Fault(("data_dir",), f"{error.filename} cannot be read: {error.strerror}")])
    return loaded


def _dotenv(path: Path) -> Mapping[str, str | None]:
    try:
        return dotenv_values(path, interpolate=False, encoding=TEXT_ENCODING)
    except (UnicodeError, OSError) as error:
        raise ConfigError(
            f"{path}: this cannot be read ({type(error).__name__}). Save it as UTF-8."
        ) from None


def _expand(node: Any, place: Place, variables: Mapping[str, str | None], faults: list[Fault]) -> Any:
    """Plain values, with ${NAME} filled in. This follows parsing, so a value cannot add keys."""
    if isinstance(node, dict):
        return {key: _expand(value, (*place, key), variables, faults) for key, value in node.items()}
    if isinstance(node, list):
        return [_expand(value, (*place, index), variables, faults) for index, value in enumerate(node)]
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


def _connectors(config: Config, faults: list[Fault]) -> dict[str, Connector]:
    connectors = {}
    for name, section in config.connectors.items():
        type_name = str(section.get("type") or name)
        kind = connector_class(type_name)
        if kind is None:
            message = f"unknown connector type {type_name!r}; {nearest(type_name, connector_types())}"
            faults.append(Fault(("connectors", name, "type"), message))
            continue
        try:
            connectors[name] = kind(name, kind.settings_type.model_validate(section))
        except ValidationError as error:
            faults += faults_of(error, kind.settings_type, ("connectors", name))
            # Enough to check the rules against, where only a secret is missing.
            connectors[name] = kind.__new__(kind)
    return connectors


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

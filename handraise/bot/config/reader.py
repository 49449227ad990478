"""Reads handraise.yaml, and says at which line it is wrong."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from dotenv import dotenv_values
from pydantic import ValidationError
from ruamel.yaml.comments import CommentedMap

from handraise.bot.config.checks import cross_check
from handraise.bot.config.faults import ConfigError, Fault, faults_of
from handraise.bot.config.includes import Included, read_includes, take_includes
from handraise.bot.config.keyring import check_stored_root
from handraise.bot.config.model import Config
from handraise.bot.config.unset import do_without, is_about_unset
from handraise.bot.config.yaml_file import expand, located, parse_yaml
from handraise.connectors.base import Connector, Finds
from handraise.connectors.registry import connector_class, connector_types
from handraise.routing.people.roster import Roster
from handraise.routing.router import Router
from handraise.util.files import TEXT_ENCODING
from handraise.util.spelling import nearest

_MOST_BYTES = 8 * 1024 * 1024


@dataclass(frozen=True)
class Loaded:
    """A config that passed every check, with its connectors built."""

    path: Path
    data: bytes = field(repr=False)
    dotenv: Mapping[str, str | None] = field(repr=False)
    config: Config
    connectors: Mapping[str, Connector]
    unset: Sequence[str] = ()  # variables that it was read without, so that it cannot serve
    includes: Sequence[Included] = ()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(b"".join([self.data, *(each.data for each in self.includes)])).hexdigest()

    @property
    def include_errors(self) -> list[str]:
        return [line for each in self.includes for line in each.errors]

    def located(self, path: Path, faults: Sequence[Fault]) -> list[str]:
        """Each in its own file. `path` is the config's, as it should be printed."""
        files, origins = {"": (path, self.data)}, []
        files |= {each.file: (path.parent / each.file, each.data) for each in self.includes}
        by_position = {each.position: each for each in self.includes}
        for position in range(len(self.config.rules) + len(self.includes)):
            each = by_position.get(position)
            own = [(each.file, number) for number in range(len(each.rules))] if each and each.data else None
            origins += [("", position)] if own is None else own
        by_file = defaultdict[str, list[Fault]](list)
        for fault in faults:
            file, place = "", fault.place
            if len(place) > 1 and place[0] == "rules":
                file, number = origins[int(place[1])]
                place = ("rules", number, *place[2:])
            by_file[file].append(Fault(place, fault.message))
        return [line for file, found in by_file.items() for line in located(*files[file], found)]

    @property
    def data_dir(self) -> Path:
        return self.path.parent / self.config.data_dir.expanduser()

    def router(self, roster: Roster | None = None) -> Router:
        config, traits = self.config, {name: each.traits for name, each in self.connectors.items()}
        return Router(
            rules=config.rules,
            scopes={each.file: each.scope for each in self.includes},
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
            programs=config.programs,
            finding_connectors=[name for name, each in self.connectors.items() if isinstance(each, Finds)],
            agent_webhooks={name: agent.webhooks for name, agent in config.agents.items()},
        )


def load_config(
    path: Path,
    data: bytes | None = None,
    dotenv: Mapping[str, str | None] | None = None,
    *,
    needs_secrets: bool = True,
    copies: Mapping[str, bytes] = {},
) -> Loaded:
    """With `data` and `dotenv`, as if the file and its .env held those.

    `copies` are the last good ones of the included files. With `data`, they are read in place of the files.
    """
    is_given = data is not None
    try:
        if data is None and path.stat().st_size > _MOST_BYTES:
            raise ConfigError(f"{path}: a config may be 8 MB; is this the right file?")
        data = path.read_bytes() if data is None else data
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Run `handraise init`, or pass --config.") from None
    if not isinstance(tree := parse_yaml(path, data), CommentedMap):
        raise ConfigError(f"{path}:1: expected keys such as `people:` and `rules:`; see `handraise init`")

    def refuse(faults: Iterable[Fault]) -> None:
        if lines := located(path, data, list(faults)):
            raise ConfigError("\n".join(lines))

    faults: list[Fault] = []
    dotenv = _dotenv(path.parent / ".env") if dotenv is None else dotenv
    plain = expand(tree, (), {**dotenv, **os.environ}, faults)
    unset = [] if needs_secrets else do_without(plain, faults)
    refuse(each for each in faults if each not in unset)
    faults.clear()
    includes = take_includes(plain, faults)
    refuse(faults)
    try:
        config = Config.model_validate(plain)
    except ValidationError as error:
        refuse(faults_of(error, Config))
    connectors = _connectors(config, faults)
    refuse(each for each in faults if not is_about_unset(each, unset))
    refuse(cross_check(config, connectors))
    names = sorted({each.message.partition(" ")[0] for each in unset})
    config, included = read_includes(path, config, connectors, includes, copies, from_disk=not is_given)
    loaded = Loaded(path.resolve(), data, dotenv, config, connectors, names, included)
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

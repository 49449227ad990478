"""Files of rules that the config includes. Whatever is wrong with one stays within its own actions."""

import errno
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError, field_validator

from handraise.bot.config.faults import ConfigError, Fault, faults_of
from handraise.bot.config.model import Config
from handraise.bot.config.rule_checks import check_addressees, check_rules
from handraise.bot.config.yaml_file import expand, located, parse_yaml
from handraise.connectors.base import Connector
from handraise.engine.rule import Names, Rule, Settings, name_in, split_name
from handraise.routing.cel.scope import Scope
from handraise.util.files import write_whole

_MOST_BYTES, _MOST_VALUES = 256 * 1024, 50_000
# These are the host's trouble and pass, so the whole reload is tried again.
_PASSING = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class Include(Settings):
    include: str
    actions: Annotated[Names, Field(min_length=1)]

    @field_validator("include")
    @classmethod
    def _is_yaml(cls, file: str) -> str:
        if split_name(name_in(file, "rule"))[0] != file:
            raise ValueError("name one file that ends in .yaml or .yml, with no # in its name")
        return file

    @field_validator("actions")
    @classmethod
    def _are_patterns(cls, actions: list[str]) -> list[str]:
        for each in actions:
            if not re.fullmatch(r"[^*\s]+\*?", each):
                raise ValueError(f"{each!r} is no action; write one whole, or its start and then *")
        return actions


class _RulesFile(Settings):
    rules: list[Rule]


@dataclass(frozen=True)
class Included:
    file: str
    position: int  # among the config's own rules
    scope: Scope
    rules: Sequence[Rule]
    data: bytes = field(default=b"", repr=False)  # the copy in force, if there is one
    errors: list[str] = field(default_factory=list)  # why that is not the file on disk


def take_includes(plain: dict[str, Any], faults: list[Fault]) -> dict[int, Include]:
    """By position. Each leaves a rule in its place, which serves if its file never does."""
    found: dict[int, Include] = {}
    rules: list[Any] = plain["rules"] if isinstance(plain.get("rules"), list) else []
    for position, entry in enumerate(rules):
        if not isinstance(entry, dict) or "include" not in entry:
            continue
        try:
            each = Include.model_validate(entry)
        except ValidationError as error:
            faults += faults_of(error, Include, ("rules", position))
            continue
        if any(other.include == each.include for other in found.values()):
            faults.append(Fault(("rules", position), "this file is included twice; list its actions once"))
        found[position], when = each, Scope(each.actions).condition
        rules[position] = {"name": name_in(each.include, "unreadable"), "when": when, "autonomy": "deny"}
    return found


def read_includes(
    path: Path,
    config: Config,
    connectors: Mapping[str, Connector],
    includes: Mapping[int, Include],
    copies: Mapping[str, bytes],
    *,
    from_disk: bool,
) -> tuple[Config, list[Included]]:
    """The config with their rules in place."""

    def read(position: int, each: Include) -> Included:
        name, file, copy = each.include, path.parent / each.include, copies.get(each.include)
        kept = _copy_path(path.parent / config.data_dir.expanduser(), name)
        errors: list[str] = []
        for source in (file if from_disk or copy is None else copy, copy or kept):
            try:
                data = source if isinstance(source, bytes) else _read_file(source)
                rules = _rules_in(file, data, config, connectors)
            except ConfigError as error:
                errors = errors or str(error).splitlines()
                continue
            named = [Rule.model_validate(rule | {"name": name_in(name, rule["name"])}) for rule in rules]
            return Included(name, position, Scope(each.actions), named, data, errors)
        return Included(name, position, Scope(each.actions, True), [config.rules[position]], b"", errors)

    found = {position: read(position, each) for position, each in includes.items()}
    rules = [each for n, own in enumerate(config.rules) for each in (found[n].rules if n in found else [own])]
    return config.model_copy(update={"rules": rules}), list(found.values())


def _read_file(path: Path) -> bytes:
    try:
        if path.exists() and (not path.is_file() or path.stat().st_size > _MOST_BYTES):
            raise ConfigError(f"{path}: an included file may be 256 KB; is this the right one?")
        return path.read_bytes()
    except OSError as error:
        if error.errno in _PASSING:
            raise
        raise ConfigError(f"{path}: {error.strerror}. Its path starts from the config's folder.") from None


def _rules_in(
    path: Path, data: bytes, config: Config, connectors: Mapping[str, Connector]
) -> list[dict[str, Any]]:
    """As they are written. Raises ConfigError."""
    try:
        tree = parse_yaml(path, data)
        if not isinstance(tree, dict):
            raise ConfigError(f"{path}:1: expected `rules:` and a list; for none, write `rules: []`")
        if next(islice(_values(tree), _MOST_VALUES, None), False):
            raise ConfigError(f"{path}: an included file may hold {_MOST_VALUES:,} values, aliases and all")
        variables: list[Fault] = []
        plain = expand(tree, (), {}, variables)
        faults = [Fault(at, "an included file reads no ${VARIABLE}; write the value") for at, _ in variables]
        faults += [Fault((key,), "an included file has only `rules`") for key in plain if key != "rules"]
        faults = faults or _faults(plain, config, connectors)
    except ConfigError:
        raise
    except Exception as error:  # Nothing in one team's file may keep the others from loading.
        raise ConfigError(f"{path}: this cannot be read ({type(error).__name__}). Simplify it.") from None
    if faults:
        raise ConfigError("\n".join(located(path, data, faults)))
    return list(plain["rules"])


def _values(node: Any) -> Iterator[bool]:
    yield True
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _values(child)


def _faults(plain: dict[str, Any], config: Config, connectors: Mapping[str, Connector]) -> list[Fault]:
    try:
        own = config.model_copy(update={"rules": _RulesFile.model_validate(plain).rules})
    except ValidationError as error:
        return list(faults_of(error, _RulesFile))
    return [*check_rules(own, connectors), *(() if config.people_from else check_addressees(own))]


def _copy_path(data_dir: Path, file: str) -> Path:
    return data_dir / "includes" / f"{hashlib.sha256(file.encode()).hexdigest()[:16]}.yaml"


def keep_copies(data_dir: Path, includes: Sequence[Included]) -> None:
    """So that a file which is broken at a restart still has its last good copy."""
    for each in (each for each in includes if each.data and not each.errors):
        with suppress(FileNotFoundError):
            if _copy_path(data_dir, each.file).read_bytes() == each.data:
                continue
        for folder in (data_dir, data_dir / "includes"):
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_whole(_copy_path(data_dir, each.file), each.data)

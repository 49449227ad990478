"""Writes the starter config, and adds a platform to a config, keeping its comments."""

import io
import re
import secrets
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from dotenv import dotenv_values, set_key
from ruamel.yaml import YAML

from handraise.bot.config.reader import load_config
from handraise.cli.common import DEFAULT_CONFIG
from handraise.util.files import TEXT_ENCODING, text_of, write_whole

_STARTER = files(__package__).joinpath("starter.yaml")
_SAMPLE_CONNECTORS = re.compile(r"# connectors:\n(#  .*\n)+")


def config_flag(config: Path) -> str:
    return "" if config == DEFAULT_CONFIG else f" --config {shlex.quote(str(config))}"


def env_of(config: Path) -> Path:
    return config.parent / ".env"


def read_env(config: Path) -> Mapping[str, str | None]:
    return dotenv_values(env_of(config), interpolate=False, encoding=TEXT_ENCODING)


def write_env(config: Path, name: str, value: str) -> None:
    config.parent.mkdir(parents=True, exist_ok=True)
    env_of(config).touch(mode=0o600)
    set_key(env_of(config), name, value, quote_mode="never" if re.fullmatch(r"[\w:-]+", value) else "always")


def write_starter(config: Path) -> None:
    for name in ("AGENT_TOKEN", "MY_TOKEN", "METRICS_TOKEN"):
        if not read_env(config).get(name):
            write_env(config, name, f"hr_{secrets.token_hex(24)}")
    config.write_bytes(_STARTER.read_bytes())


def add_connector(config: Path, name: str, settings: Mapping[str, str]) -> None:
    """The rules are left alone: the starter's send their cards to whichever chat there is."""
    if not config.exists():
        write_starter(config)
    text = text_of(config.read_bytes())
    if text == _STARTER.read_text():
        text = _SAMPLE_CONNECTORS.sub(f"connectors:\n  {name}: {{}}\n", text)
    with _editing(config, text) as tree:
        _section(_section(tree, "connectors"), name).update(settings)


def add_person(config: Path, person: str, ids: Mapping[str, str]) -> None:
    with _editing(config, text_of(config.read_bytes())) as tree:
        _section(_section(tree, "people"), person).update(ids)


def set_public_url(config: Path, url: str) -> None:
    with _editing(config, text_of(config.read_bytes())) as tree:
        if tree.get("public_url") != url and "${" not in str(tree.get("public_url")):
            tree["public_url"] = url


def _section(parent: Any, key: str) -> Any:
    if parent.get(key) is None:
        parent[key] = {}
    return parent[key]


@contextmanager
def _editing(config: Path, text: str) -> Iterator[Any]:
    yaml, out = YAML(), io.BytesIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.brace_single_entry_mapping_in_flow_sequence = True
    yaml.indent(mapping=2, sequence=4, offset=2)
    yield (tree := yaml.load(text))
    yaml.dump(tree, out)
    load_config(config, out.getvalue(), needs_secrets=False)  # what would not load is not written
    write_whole(config.resolve(), out.getvalue(), config.stat().st_mode & 0o777)

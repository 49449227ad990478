"""The coding agents that the hook serves. All that it knows of one is in that one's row."""

import sys
from pathlib import Path

import handraise
from handraise.agent_runtime.hooks.actions import Guarded
from handraise.agent_runtime.hooks.claude import CLAUDE
from handraise.agent_runtime.hooks.codex import CODEX
from handraise.agent_runtime.hooks.gemini import GEMINI

CLIENTS = {each.name: each for each in (CLAUDE, CODEX, GEMINI)}


def guarded(connection: Path | None) -> Guarded:
    """Of every client, since one can be told to change another's."""
    homes = [each.home() for each in CLIENTS.values()]
    managed = [path for each in CLIENTS.values() for path in each.managed()]
    code = [Path(handraise.__file__).parent, *([Path(sys.prefix)] if sys.prefix != sys.base_prefix else [])]
    tokens = [path for home in homes for path in home.glob("handraise*.json")]
    folders = [each.folder for each in CLIENTS.values()]
    return Guarded(folders, [*homes, *managed, *code], [*tokens, *filter(None, [connection])])

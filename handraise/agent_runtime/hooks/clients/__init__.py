"""The coding agents that the hook serves. All that it knows of one is in that one's row."""

import os
import sys
from pathlib import Path

import handraise
from handraise.agent_runtime.hooks.clients.claude import CLAUDE
from handraise.agent_runtime.hooks.clients.codex import CODEX
from handraise.agent_runtime.hooks.clients.copilot import COPILOT
from handraise.agent_runtime.hooks.clients.gemini import GEMINI
from handraise.agent_runtime.hooks.clients.opencode import OPENCODE
from handraise.agent_runtime.hooks.clients.qwen import QWEN
from handraise.agent_runtime.hooks.effects.paths import Guarded

CLIENTS = {each.name: each for each in (CLAUDE, CODEX, GEMINI, COPILOT, QWEN, OPENCODE)}


def guarded(connection: Path | None) -> Guarded:
    """Of every client, since one can be told to change another's."""
    homes = [each.home() for each in CLIENTS.values()]
    managed = [path for each in CLIENTS.values() for path in each.managed()]
    code = [Path(handraise.__file__).parent, *([Path(sys.prefix)] if sys.prefix != sys.base_prefix else [])]
    tokens = [home / name for home in homes if home.is_dir() for name in os.listdir(home) if _is_token(name)]
    folders = [each.folder for each in CLIENTS.values()]
    return Guarded(folders, [*homes, *managed, *code], [*tokens, *filter(None, [connection])])


def _is_token(name: str) -> bool:
    return name.startswith("handraise") and name.endswith(".json")

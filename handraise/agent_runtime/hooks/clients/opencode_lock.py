"""OpenCode goes on without a plugin that it cannot load.

So its settings get a last rule that denies every tool, which the plugin takes off when it loads.
"""

from pathlib import Path

from handraise.agent_runtime.hooks import jsonc
from handraise.util.files import text_of
from handraise.util.problem import invalid

RULE = "***"  # matches what "*" does, and is no key of the user's. opencode.js has it too


def settings_beside(plugin: Path) -> Path:
    """Of the two, the one that OpenCode reads last."""
    folder = plugin.absolute().parent.parent
    return folder / ("opencode.jsonc" if (folder / "opencode.jsonc").exists() else "opencode.json")


def is_locked(path: Path) -> bool:
    return path.is_file() and f'"{RULE}"' in text_of(path.read_bytes())


def text_with_lock(path: Path, *, is_on: bool) -> str:
    text = text_of(path.read_bytes()) if path.exists() else ""
    try:
        return _edited(text if text.strip() else "{}\n", is_on)
    except (ValueError, AttributeError, TypeError) as error:
        raise invalid(f"{path} is not as OpenCode reads it ({error}). Mend it, and try again.") from None


def _edited(text: str, is_on: bool) -> str:
    rules = jsonc.loads(text, trailing_commas=True).get("permission", {})
    rules = {"*": rules} if isinstance(rules, str) else rules
    others = {name: value for name, value in rules.items() if name != RULE}
    span = jsonc.span_of(text, "permission")
    if not (span and others and text[span[0]] == "{"):
        return jsonc.with_member(text, "permission", others | {RULE: "deny"} if is_on else others or None)
    inner = jsonc.with_member(text[span[0] : span[1]], RULE, None)
    inner = jsonc.with_member(inner, RULE, "deny", is_last=True) if is_on else inner
    return text[: span[0]] + inner + text[span[1] :]

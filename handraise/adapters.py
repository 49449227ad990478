"""Put an agent framework's tool calls to people. Each adapter imports its framework when first named."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from handraise.agent_runtime.adapters.adapter import Run
from handraise.agent_runtime.adapters.streaming import Waiting

if TYPE_CHECKING:
    from handraise.agent_runtime.adapters.browser_use import BrowserUseAdapter
    from handraise.agent_runtime.adapters.gelab import GelabDriver
    from handraise.agent_runtime.adapters.langgraph import LangGraphAdapter
    from handraise.agent_runtime.adapters.openai_agents import OpenAIAgentsAdapter
    from handraise.agent_runtime.adapters.pydantic_ai import PydanticAIAdapter

__all__ = [
    "BrowserUseAdapter",
    "GelabDriver",
    "LangGraphAdapter",
    "OpenAIAgentsAdapter",
    "PydanticAIAdapter",
    "Run",
    "Waiting",
]

_HOMES = {
    "BrowserUseAdapter": ("browser_use", "browser-use>=0.13.14' 'handraise-client[browser]"),
    "GelabDriver": ("gelab", "handraise[mcp]"),
    "LangGraphAdapter": ("langgraph", "langgraph>=1.3"),
    "OpenAIAgentsAdapter": ("openai_agents", "openai-agents>=0.28"),
    "PydanticAIAdapter": ("pydantic_ai", "pydantic-ai-slim>=2.82"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, package = _HOMES[name]
    try:
        return getattr(import_module(f"handraise.agent_runtime.adapters.{module}"), name)
    except ImportError as error:
        raise ImportError(f"{name} needs its framework ({error}). Run: pip install '{package}'") from error

"""Human approval for AI and GUI agents. docs/reference/sdk.md describes all that is exported here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from handraise.agent_runtime.exports import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # `from handraise import cli` asks here first, and must not load the SDK for that.
        if name[0].isupper() or name in ("__all__", "current_receipt"):
            exports = import_module("handraise.agent_runtime.exports")
            globals().update({each: getattr(exports, each) for each in ("__all__", *exports.__all__)})
        if name not in globals():
            raise AttributeError(f"module 'handraise' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})

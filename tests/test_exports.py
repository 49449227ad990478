"""What users may import, and what `help()` tells them about it."""

import inspect
from importlib import import_module

import pytest

from handraise import Request
from handraise.agent_runtime.protocol.drafting import Fields

EXPORTS = {
    "handraise": """AlreadyClaimed AsyncClient AsyncTask AsyncTicket Bounds Claim Client Decision
        Declined HandraiseError Invalid Listener Option Paused Question Refused
        Request Revoked Task Ticket Unavailable current_receipt Plan AsyncPlan""",
    "handraise.browser": """Action AsyncGuard Element ElementMemory ElementNotFound Guard GuiError
        NotAllowed Outcome Undone""",
    "handraise.desktop": """Aborted Action Desktop DesktopError Element ElementMemory ElementNotFound
        Guard NoDisplay NotAllowed Outcome Screen State Undone Window""",
    "handraise.adapters": """BrowserUseAdapter GelabDriver LangGraphAdapter OpenAIAgentsAdapter
        PydanticAIAdapter Run Waiting""",
    "handraise.testing": """AsyncScriptedClient Script ScriptedClient answer approve choose later reject
        scripted send_back silence""",
}
CLASSES = "Client AsyncClient Task AsyncTask Ticket AsyncTicket Listener Plan AsyncPlan"


@pytest.mark.parametrize("module", EXPORTS)
def test_the_exported_names(module):
    assert sorted(import_module(module).__all__) == sorted(EXPORTS[module].split())


@pytest.mark.parametrize("name", [*CLASSES.split(), "browser.Guard", "browser.AsyncGuard", "desktop.Guard"])
def test_each_public_method_has_a_docstring(name):
    module, _, name = f"handraise.{name}".rpartition(".")
    methods = inspect.getmembers(getattr(import_module(module), name), inspect.isfunction)
    public = {name: method for name, method in methods if not name.startswith("_")}
    assert public and [name for name, method in public.items() if not inspect.getdoc(method)] == []


def test_the_keyword_fields_are_the_requests():
    """A TypedDict cannot be derived in a way that type checkers follow."""
    by_the_method = {"plan", "action", "title", "kind", "options", "form"}
    by_adapters = {"attachment", "defaults", "conversation", "can_abstain", "description", "preview"}
    assert set(Fields.__annotations__) == set(Request.__struct_fields__) - by_the_method - by_adapters

"""What a model reads of a window's elements."""

from types import SimpleNamespace

from handraise import Client
from handraise.agent_runtime.guarding.model import Element
from handraise.agent_runtime.guarding.redactor import Redactor
from handraise.agent_runtime.mcp.observing import described, for_model


class Guard:
    def __init__(self, client):
        self.client = client
        self.asker = SimpleNamespace(redactor=Redactor(client._session), without_secrets=str)


def test_names_are_held_back_in_later_replies_too_and_buttons_keep_their_words():
    labels = ["Save Draft", "Sync Repo", "Mark Paid", "Mark Okafor", "Delete Maria Gonzalez"]
    buttons = [
        Element(label=label, role="button", box=(10, 60 * n, 9 * len(label) + 24, 32))
        for n, label in enumerate(labels)
    ]
    with Client("http://127.0.0.1:1", "token") as client:
        guard = Guard(client)
        assert [each["label"] for each in described(guard, buttons)] == [*labels[:3], "••••", "Delete ••••"]
        assert for_model(guard, "click 'Mark Okafor' in Chromium") == "click '••••' in Chromium"
        assert for_model(guard, "click 'Mark Paid' in Chromium") == "click 'Mark Paid' in Chromium"

"""A message of the bot's, as a person sees and uses it."""

import copy

from tests.fakes.card_chat import field_errors
from tests.fakes.telegram.schema import found_in
from tests.fakes.waiting import eventually


class Message:
    def __init__(self, fake, id, to, body):
        self._fake, self.id, self.to, self.body = fake, id, to, body
        self.parent = body.get("reply_parameters", {}).get("message_id")
        self.topic = body.get("message_thread_id")
        self.picture = None  # of a reply to it
        self.edits, self.is_deleted = 0, False

    @property
    def text(self):
        return self.body.get("text", "")

    @property
    def is_card(self):
        return self.text.startswith(tuple("✋🔴✅❌⚪"))

    @property
    def has_picture(self):
        return self.picture is not None

    @property
    def keys(self):
        """The data of each button, by its label."""
        rows = self.body.get("reply_markup", {}).get("inline_keyboard", [])
        return {button["text"]: button["callback_data"] for row in rows for button in row}

    @property
    def buttons(self):
        return list(self.keys)

    @property
    def live(self):
        entities = self.body.get("entities", [])
        urls = [each["url"].removeprefix("tg://user?id=") for each in entities if "url" in each]
        return urls + found_in(self.text, entities)

    @property
    def mentions(self):
        return [each for each in self.live if each.isdecimal() or each.startswith("@")]

    @property
    def links(self):
        return [each for each in self.live if each not in self.mentions]

    def as_seen_now(self):
        return copy.copy(self)

    def click(self, account, label):
        """Returns what the bot showed in answer."""
        assert label in self.keys, f"no button {label!r} among {self.buttons}"
        return self._fake.click(self, account, self.keys[label])

    def open(self, account, button="Respond…"):
        """Press a button, and find the panel of its form."""
        earlier = len(self._fake.chat(account))
        told = self.click(account, button)
        panels = [each for each in self._fake.chat(account)[earlier:] if each.keys]
        assert panels, f"no form came; they were told {told!r}"
        return panels[-1]

    def respond(self, account, values, button="Respond…"):
        """Open the form, fill it in by label and submit it. Returns the errors by label."""
        panel = self.open(account, button)
        for label, value in values.items():
            panel.fill(account, label, value)
        told = panel.click(account, panel.buttons[-2])
        return {} if panel.is_deleted else field_errors(told, list(values))

    def fill(self, account, label, value):
        """On a panel."""
        earlier = len(self._fake.chat(account))
        if f"✎ {label}" in self.keys:
            self.click(account, f"✎ {label}")
        if prompts := [each for each in self._fake.chat(account)[earlier:] if each.text.startswith("✎")]:
            self._fake.type(account, str(value) or "/empty", reply_to=prompts[0])
            eventually(lambda: prompts[0].is_deleted)
            return
        for each in value if isinstance(value, list) else [value]:
            self.click(account, next(key for key in self.keys if key[2:] == each))

    def wire(self):
        fields = {
            "message_id": self.id,
            "date": 1,
            "chat": self._fake.chat_of(self.to),
            "from": self._fake.ME,
        }
        return fields | ({"text": self.text} if self.text else {})

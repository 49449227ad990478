"""A card instance, as its template shows it and a person uses it."""

import json
import re
import uuid

from tests.fakes.card_chat import field_errors, option_values, rendered
from tests.fakes.waiting import eventually

# A person reads a full-width mark as the mark itself.
_WIDE = re.compile(r"[＜＞［］＊｀～＼＿＆]|^[＃＝｜－＋]|(?<=\d)[．）](?= )", re.MULTILINE)


def as_read(text):
    return _WIDE.sub(lambda found: chr(ord(found[0]) - 0xFEE0), text).replace("\u00a0", " ")


class Instance:
    def __init__(self, fake, track, is_form, values):
        self._fake = fake
        self.track = track
        self.carrier = uuid.uuid4().hex
        self.is_form = is_form
        self.values = values
        self.to = None  # until it is delivered
        self.mentions = []

    @property
    def _layout(self):
        return json.loads(self.values.get("sys_full_json_obj", "{}"))

    @property
    def _body(self):
        order = self._layout.get("order", [])
        return rendered("\n\n".join(self.values[name] for name in order if name.endswith("Content")))

    @property
    def form(self):
        """The form card that belongs to this one, once it is in the chat."""
        found = self._fake.instances.get(f"{self.track}-form")
        return found if found and found.to else None

    @property
    def text(self):
        """With the messages that it points to, and its form card."""
        if self.is_form:
            return "\n".join([self.values["question_title"], self.values["question_desc"], *self.inputs])
        own = as_read(f"{self.values['msgTitle']}\n{self._body.text}")
        mark = re.search(r"§\w{6}", own)
        above = [text for text in self._fake.texts(self.to) if mark and mark[0] in text.partition("\n")[0]]
        return "\n".join([*above, own, *([self.form.text] if self.form else [])])

    @property
    def links(self):
        return self._body.links + [each["url"] for each in self._layout["msgButtons"] if "url" in each]

    @property
    def live(self):
        """Every ping, link and tag."""
        return self.mentions + self.links + self._body.tags

    @property
    def has_picture(self):
        return any(image in self._fake.images for image in self._body.images)

    @property
    def picture(self):
        return self._fake.images[self._body.images[0]]

    @property
    def _pressable(self):
        return [each for each in self._layout.get("msgButtons", []) if each.get("request")]

    @property
    def buttons(self):
        if self.is_form:
            # `form_btn_text` is only a tag in the header.
            return ["确定"] if self.values["card_status"] == "pending" else []
        return [each["text"] for each in self._pressable] + (self.form.buttons if self.form else [])

    @property
    def inputs(self):
        if not self.is_form:
            return self.form.inputs if self.form else {}
        return {field["label"]: field for field in json.loads(self.values["form"])["fields"]}

    def as_seen_now(self):
        """The card as it stays on a phone that gets no more updates."""
        copy = Instance(self._fake, self.track, self.is_form, dict(self.values))
        copy.to = self.to
        return copy

    def click(self, account, label, corp_id=None):
        """Returns the bot's answer."""
        found = [each["id"] for each in self._pressable if each["text"] == label]
        if not found and self.form and label in self.form.buttons:
            return self.form.submit(account, {})
        assert found, f"no button {label!r} among {self.buttons}"
        action = {"actionIds": ["single_button_node_ocl1"], "params": {"action": found[0]}}
        if self._fake.id_returns_in == "actionIds":
            action = {"actionIds": found[:1], "params": {}}
        elif self._fake.id_returns_in == "id":
            action["params"] = {"id": found[0]}
        return self._fake.click(self.track, account, action, corp_id)

    def respond(self, account, values, button="Respond…"):
        """Open the form if need be, fill it in and submit it. Returns the errors by label."""
        told = len(self._fake.private_texts(account))

        def news():
            return self._fake.private_texts(account)[told:]

        if not self.form and button in self.buttons:
            self.click(account, button)
        eventually(lambda: self.form or news(), what="a form card or a refusal")
        labels, form = list(self.inputs), self.form
        if form:
            shown = form.values
            # An accepted answer shows in the click's answer, or in an update soon after.
            if not form.submit(account, values):
                eventually(lambda: form.values != shown or news(), what="the form to change, or a refusal")
        return field_errors(news()[-1], labels) if news() else {}

    def submit(self, account, values):
        assert self.buttons, "the form is closed"
        assert set(values) <= set(self.inputs), f"{list(values)} are not all among {list(self.inputs)}"
        answers = {field["name"]: _answer(field, values.get(label)) for label, field in self.inputs.items()}
        form = {name: answer for name, answer in answers.items() if answer is not None}
        action = {"actionIds": [self.values["question_id"]], "params": {"form": form}}
        return self._fake.click(self.track, account, action)


def _answer(field, typed):
    if typed is None:
        return field.get("defaultValue")
    options = {option["text"]: option["value"] for option in field.get("options", [])}
    if field["type"] == "SELECT":
        return {"index": list(options).index(typed), "value": option_values(options, typed)[0]}
    return option_values(options, typed) if options else str(typed)

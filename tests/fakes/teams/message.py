"""A posted card, as a person sees and uses it."""

import copy
import re

from tests.fakes.card_chat import field_errors, option_values, rendered
from tests.fakes.teams.schema import nodes, picture_in


def _read(run):
    return re.sub(r"\{\{(?:DATE|TIME)\((.*?)\)\}\}", r"‹\1›", run["text"]).replace("\u00a0", " ")


class Message:
    def __init__(self, fake, id, to, conversation, activity):
        self._fake, self.id, self.to, self.conversation, self.activity = fake, id, to, conversation, activity
        self.edits = 0

    @property
    def document(self):
        return self.activity["attachments"][0]["content"]

    def _all(self, *types):
        return [node for node, _ in nodes(self.document) if node["type"] in types]

    @property
    def is_card(self):
        return self.document["body"][0]["type"] == "Container"

    @property
    def text(self):
        return "\n".join(
            "".join(map(_read, node["inlines"])) if "inlines" in node else rendered(node["text"]).text
            for node in self._all("RichTextBlock", "TextBlock")
        )

    @property
    def links(self):
        in_markdown = [link for node in self._all("TextBlock") for link in rendered(node["text"]).links]
        return [node["url"] for node in self._all("Action.OpenUrl")] + in_markdown

    @property
    def mentions(self):
        return [node["mentioned"]["id"] for node in self._all("mention")]

    @property
    def live(self):
        return self.mentions + self.links

    @property
    def has_picture(self):
        return bool(self._all("Image"))

    @property
    def picture(self):
        return picture_in(self._all("Image")[0])

    @property
    def buttons(self):
        """What can be pressed at first sight. A folded form counts as what its button offers."""
        labels = []
        for node, above in nodes(self.document):
            if node["type"] == "Action.ShowCard":
                labels += node["title"].split(" · ")
            elif node["type"] == "Action.Execute" and "Action.ShowCard" not in above:
                labels.append(node["title"])
        return labels

    @property
    def inputs(self):
        return {node["label"]: node for node in self._all("Input.Text", "Input.Date", "Input.ChoiceSet")}

    def as_seen_now(self):
        return copy.copy(self)

    def action(self, label, values=None):
        found = [node for node in self._all("Action.Execute") if node["title"] == label]
        assert found, f"no button {label!r} among {self.buttons}"
        assert set(values or {}) <= set(self.inputs), f"{list(values)} are not all among {list(self.inputs)}"
        data = {}
        for name, node in self.inputs.items() if found[0].get("associatedInputs") != "none" else ():
            typed = (values or {}).get(name)
            if typed and "choices" in node:
                typed = ",".join(
                    option_values({each["title"]: each["value"] for each in node["choices"]}, typed)
                )
            # An empty control is left out.
            if text := node.get("value") if typed is None else str(typed):
                data[node["id"]] = text
        return {"type": "Action.Execute", "verb": found[0]["verb"], "data": found[0]["data"] | data}

    def click(self, account, label):
        """Returns what the bot showed in answer."""
        return self._fake.click(self, account, self.action(label))

    def respond(self, account, values, button="Respond…"):
        """Fill in the form and submit it. Returns the errors by label."""
        (submit,) = (each for each in self._all("Action.Execute") if each["associatedInputs"] == "auto")
        errors = field_errors(
            self._fake.click(self, account, self.action(submit["title"], values)), list(self.inputs)
        )
        return {label: error for label, error in errors.items() if label}

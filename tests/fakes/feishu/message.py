"""A posted card, as a person sees and uses it."""

import time

from tests.fakes.card_chat import field_errors, option_values, rendered
from tests.fakes.feishu.schema import CONTROLS, elements, mentioned


class Message:
    def __init__(self, fake, message_id, to, document, parent=None, in_thread=False):
        self._fake = fake
        self.id = message_id
        self.to = to
        self.document = document
        self.parent = parent
        self.in_thread = in_thread
        self.posted_at = time.time()
        self.recalled = False
        self.patches = 0
        self.patches_during_clicks = 0
        self.clicks_in_flight = 0
        self.buzzed = []  # (how, account)

    def _all(self, *tags):
        return [(node, above) for node, above in elements(self.document) if node["tag"] in tags]

    @property
    def text(self):
        return "\n".join(
            node["content"] if node["tag"] == "plain_text" else rendered(node["content"]).text
            for node, above in self._all("plain_text", "markdown")
            if "img" not in above
        )

    @property
    def links(self):
        return [link for node, _ in self._all("markdown") for link in rendered(node["content"]).links]

    @property
    def mentions(self):
        return [account for node, _ in self._all("markdown") for account in mentioned(node)]

    @property
    def live(self):
        """Every ping and link."""
        return self.mentions + self.links

    @property
    def has_picture(self):
        return bool(self._all("img"))

    @property
    def picture(self):
        return self._fake.images[self._all("img")[0][0]["img_key"]]

    @property
    def buttons(self):
        """What can be pressed at first sight. A folded form counts as what its panel's title offers."""
        labels = []
        for node, above in self._all("button", "collapsible_panel"):
            if node["tag"] == "button" and "collapsible_panel" not in above:
                labels.append(node["text"]["content"])
            elif node["tag"] == "collapsible_panel" and "form" in above:
                labels += node["header"]["title"]["content"].split(" · ")
        return labels

    @property
    def inputs(self):
        """The form's controls, by the label that a person sees."""
        found, label = {}, None
        for node, above in self._all("div", *CONTROLS):
            if node["tag"] == "div":
                label = node["text"]["content"]
            elif "form" in above:
                found[node["label"]["content"] if "label" in node else label] = node
        return found

    def as_seen_now(self):
        """The card as it stays on a phone that gets no more updates."""
        return _Snapshot(self)

    def action(self, label):
        found = [node for node, _ in self._all("button") if node["text"]["content"] == label]
        assert found, f"no button {label!r} among {self.buttons}"
        action = {"tag": "button", "value": found[0]["behaviors"][0]["value"]}
        if "name" in found[0]:
            action |= {"name": found[0]["name"], "form_value": self._form_value({})}
        return action

    def click(self, account, label):
        """Returns the bot's answer."""
        return self._fake.click(self._posted, account, self.action(label))

    def respond(self, account, values, button="Respond…"):
        """Fill in the form and submit it. Returns the errors by label. Nothing has to be opened first."""
        submit = [node for node, _ in self._all("button") if node.get("form_action_type") == "submit"]
        assert submit, f"the card has no form, only {self.buttons}"
        action = self.action(submit[0]["text"]["content"])
        action |= {"value": submit[0]["behaviors"][0]["value"], "form_value": self._form_value(values)}
        labels = list(self.inputs)
        toast = self._fake.click(self._posted, account, action).get("toast", {})
        return field_errors(toast["content"], labels) if toast.get("type") == "error" else {}

    @property
    def _posted(self):
        return self

    def _form_value(self, values):
        assert set(values) <= set(self.inputs), f"{list(values)} are not all among {list(self.inputs)}"
        answers = {node["name"]: _answer(node, values.get(label)) for label, node in self.inputs.items()}
        return {name: answer for name, answer in answers.items() if answer is not None}


class _Snapshot(Message):
    def __init__(self, message):
        vars(self).update(vars(message), _original=message)

    @property
    def _posted(self):
        return self._original


def _answer(node, typed):
    options = {option["text"]["content"]: option["value"] for option in node.get("options", [])}
    match node["tag"]:
        case "select_static":
            preselected = [None, *node["options"]][node.get("initial_index", 0)]
            return preselected and preselected["value"] if typed is None else option_values(options, typed)[0]
        case "multi_select_static":
            return node.get("selected_values", []) if typed is None else option_values(options, typed)
        case "date_picker":
            day = typed or node.get("initial_date")
            return day and f"{day} +0800"
    return node.get("default_value", "") if typed is None else str(typed)[: node.get("max_length", 1000)]

"""What a person sees in Slack, and what they can do with it."""

import copy

from tests.fakes.slack import blockkit
from tests.fakes.waiting import eventually


class Screen:
    """Anything made of blocks. It is live: after an update, the same object shows the new state."""

    def __init__(self, slack, content):
        self.slack = slack
        self.content = content

    @property
    def blocks(self):
        return self.content.get("blocks") or []

    @property
    def text(self):
        parts = [blockkit.read(text) for text in blockkit.text_objects(self.blocks)]
        parts += [b["element"].get("initial_value", "") for b in self.blocks if b["type"] == "input"]
        return (
            "\n".join(parts)
            if self.blocks
            else blockkit.read({"type": "mrkdwn", "text": self.content["text"]})
        )

    @property
    def buttons(self):
        return [blockkit.read(button["text"]) for _, button in self._buttons()]

    @property
    def has_picture(self):
        return self.picture is not None

    @property
    def picture(self):
        ids = [block["slack_file"]["id"] for block in self.blocks if block["type"] == "image"]
        return self.slack.files[ids[0]].data if ids else None

    @property
    def live(self):
        """Every ping and link, the notification's included."""
        top = {
            "type": "mrkdwn",
            "text": self.content.get("text", ""),
            "verbatim": self.content.get("parse") == "none",
        }
        return [
            target for text in [top, *blockkit.text_objects(self.blocks)] for target in blockkit.live(text)
        ]

    @property
    def links(self):
        return [target for target in self.live if "://" in target]

    def as_seen_now(self):
        """A copy that later updates leave alone, like a phone that has not refreshed."""
        seen = copy.copy(self)
        seen.content = copy.deepcopy(self.content)
        return seen

    def click(self, account, label):
        """Press a button, and return once the bot has acknowledged it."""
        return self.slack.deliver("interactive", self.click_payload(account, label))

    def click_payload(self, account, label):
        found = [pair for pair in self._buttons() if blockkit.read(pair[1]["text"]) == label]
        assert found, f"no button {label!r} among {self.buttons}"
        block, button = found[0]
        action = button | {"block_id": block["block_id"], "action_ts": self.slack.next_ts()}
        return (
            self.slack.interaction("block_actions", account)
            | self._whereabouts(account)
            | {"actions": [action]}
        )

    def open(self, account, button="Respond…"):
        """Press a button and wait for its modal."""
        payload = self.click_payload(account, button)
        self.slack.deliver("interactive", payload)
        return eventually(
            lambda: self.slack.triggers[payload["trigger_id"]].modal,
            what=lambda: f"a modal; {account} was told {self.slack.private_texts(account)}",
        )

    def respond(self, account, values, button="Respond…"):
        """Open the form, fill it in by label and submit it. Returns the errors by label."""
        return self.open(account, button).submit(values)

    def _buttons(self):
        return [(b, e) for b in self.blocks if b["type"] == "actions" for e in b["elements"]]

    def __repr__(self):
        return f"<{type(self).__name__} {self.text!r} {self.buttons}>"


class Posted(Screen):
    """A message. `only_for` makes it ephemeral."""

    def __init__(self, slack, content, channel, only_for=None):
        super().__init__(slack, content)
        self.channel = channel
        self.only_for = only_for
        self.ts = slack.next_ts()
        self.thread_ts = content.get("thread_ts")
        self.is_card = "metadata" in content
        self.edits = 0
        self.sender = {"bot_id": slack.BOT_ID, "user": slack.BOT_USER}

    @property
    def in_channel_view(self):
        return not self.thread_ts or bool(self.content.get("reply_broadcast"))

    @property
    def replies(self):
        return [m for m in self.slack.messages if m.thread_ts == self.ts and not m.only_for]

    def wire(self, metadata=False):
        message = {"type": "message", "ts": self.ts, "text": self.content.get("text", ""), **self.sender}
        message["blocks"] = self.blocks
        if self.thread_ts or self.replies:
            message["thread_ts"] = self.thread_ts or self.ts
        if self.thread_ts and self.in_channel_view:
            message["subtype"] = "thread_broadcast"
        if metadata and self.is_card:
            message["metadata"] = self.content["metadata"]
        return message

    def _whereabouts(self, account):
        container = {"type": "message", "message_ts": self.ts, "channel_id": self.channel}
        return {
            "container": container | {"is_ephemeral": bool(self.only_for)},
            "channel": {"id": self.channel, "name": self.channel.lower()},
            "response_url": self.slack.response_url(account, self.channel, self),
        } | ({} if self.only_for else {"message": self.wire()})


class View(Screen):
    """A modal, or someone's Home tab."""

    def __init__(self, slack, content, account):
        super().__init__(slack, content)
        self.account = account
        self.id = slack.next_id("V")
        self.is_open = True

    @property
    def inputs(self):
        return {blockkit.read(block["label"]): block for block in self.blocks if block["type"] == "input"}

    def submit(self, values=None):
        payload = self.submit_payload(values)
        ack = self.slack.deliver("interactive", payload).body or {"response_action": "clear"}
        if ack["response_action"] == "errors":
            labels = {block["block_id"]: label for label, block in self.inputs.items()}
            return {labels[name]: error for name, error in ack["errors"].items()}
        if ack["response_action"] == "clear":
            self.is_open = False
            return {}
        blockkit.check_view(ack["view"])
        if ack["response_action"] == "update":
            self.content = ack["view"]
        else:
            assert ack["response_action"] == "push", ack
            self.slack.modals.append(View(self.slack, ack["view"], self.account))
        return {}

    def submit_payload(self, values=None):
        assert self.is_open and "submit" in self.content, f"nothing to submit in {self}"
        values = values or {}
        assert set(values) <= set(self.inputs), f"{list(values)} are not all among {list(self.inputs)}"
        state = {
            block["block_id"]: {block["element"]["action_id"]: _state(block["element"], values.get(label))}
            for label, block in self.inputs.items()
        }
        return self.slack.interaction("view_submission", self.account) | {"view": self.wire(state)}

    def wire(self, state=None):
        blank = {"callback_id": "", "private_metadata": "", "hash": "1.abc"}
        return blank | self.content | {"id": self.id, "state": {"values": state or {}}}

    def _whereabouts(self, account):
        return {"container": {"type": "view", "view_id": self.id}, "view": self.wire()}


def _state(element, entered):
    kind = element["type"]
    if kind == "plain_text_input":
        text = element.get("initial_value") if entered is None else str(entered)
        assert len(text or "") <= 3000, "Slack takes at most 3000 typed characters"
        return {"type": kind, "value": text or None}
    if kind == "datepicker":
        return {
            "type": kind,
            "selected_date": element.get("initial_date") if entered is None else entered or None,
        }
    options = {blockkit.read(option["text"]): option for option in blockkit.options_of(element)}
    if entered is None:
        chosen = blockkit.initially_chosen(element)
    elif isinstance(entered, bool):
        chosen = list(options.values()) if entered else []
    else:
        labels = [entered] if isinstance(entered, str) else entered
        assert set(labels) <= set(options), f"{labels} are not all among {list(options)}"
        chosen = [options[label] for label in labels]
    if kind in ("checkboxes", "multi_static_select"):
        return {"type": kind, "selected_options": chosen}
    return {"type": kind, "selected_option": chosen[0] if chosen else None}

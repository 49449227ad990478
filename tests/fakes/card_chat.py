"""What the stand-ins for Feishu, DingTalk, Teams and Telegram share: people, groups, cards and rates."""

import time
from collections import defaultdict, deque
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from tests.fakes.server import Server
from tests.fakes.waiting import eventually

_markdown = MarkdownIt("commonmark").enable(["strikethrough", "table"])


@dataclass
class User:
    email: str | None = None
    mobile: str | None = None
    name: str | None = None
    manager: str | None = None  # an account
    deactivated: bool = False
    resigned: bool = False  # Feishu tells this from being suspended
    exclusive: bool = False  # on DingTalk, an account that the organisation made
    visible: bool = True  # within the app's contact range


@dataclass
class Rendered:
    """Markdown as a client would show it."""

    text: str = ""
    links: list = field(default_factory=list)
    images: list = field(default_factory=list)
    tags: list = field(default_factory=list)


def rendered(markdown):
    result, lines = Rendered(), []
    for block in _markdown.parse(markdown):
        if block.type == "html_block":
            result.tags.append(block.content)
        if block.type == "fence":
            lines.append(block.content.removesuffix("\n"))
        if block.type != "inline":
            continue
        line = ""
        for token in block.children:
            if token.type in ("text", "code_inline"):
                line += token.content
            elif token.type in ("softbreak", "hardbreak"):
                line += "\n"
            elif token.type == "link_open":
                result.links.append(token.attrs["href"])
            elif token.type == "image":
                result.images.append(token.attrs["src"])
            elif token.type == "html_inline":
                result.tags.append(token.content)
        lines.append(line)
    result.text = "\n".join(lines)
    return result


def field_errors(text, labels):
    """A refusal's text, by the label of each input that it names; otherwise under ""."""
    parts = (line.replace("：", ": ", 1).partition(": ") for line in text.splitlines())
    return {label: error for label, _, error in parts if label in labels} or {"": text}


def option_values(options, wanted):
    """The values of the options with these labels. `options` maps label to value."""
    labels = wanted if isinstance(wanted, list) else [wanted]
    assert set(labels) <= set(options), f"{labels} is not among {list(options)}"
    return [options[label] for label in labels]


class CardChat(Server):
    # The platforms wait 2 or 3 s for an answer. A busy test machine gets longer.
    answer_seconds = 40

    def __init__(self, routes):
        self.users = {}
        self.groups = {}  # those that the bot is in: address to members
        self.departments = {}
        self.below = defaultdict(list)  # a department's own sub-departments
        self.calls = []  # the name of each API call, in order
        self.violations = []  # what was refused as malformed
        self.throttled = 0
        self.rate_limits = True
        self.events_url = None
        self._cards = []
        self._private = defaultdict(list)
        self._windows = defaultdict(deque)
        self._sockets = []
        super().__init__(routes)

    def add_user(self, account, email=None, mobile=None, **fields):
        self.users[account] = User(email, mobile, **fields)
        return self.users[account]

    def add_group(self, address, members=()):
        self.groups[address] = list(members)

    def add_user_group(self, group, members, parent=None):
        """Or a department."""
        self.departments[group] = list(members)
        self.below[parent].append(group)

    def deactivate(self, account):
        self.users[account].deactivated = True

    def cards(self, to=None):
        return [card for card in self._cards if to in (None, card.to)]

    def expect_card(self, to=None, containing="", timeout=60):
        def newest():
            return next((card for card in reversed(self.cards(to)) if containing in card.text), None)

        def what():
            seen = [(card.to, card.text) for card in self.cards()]
            return f"a card to {to} with {containing!r}; there are {seen}; refused: {self.violations}"

        return eventually(newest, timeout, what)

    def private_texts(self, account):
        return list(self._private[account])

    def wait_for_socket(self, timeout=120):
        return eventually(lambda: self._sockets and self._sockets[-1], timeout, "the bot to open its socket")

    def drop_sockets(self):
        for socket in list(self._sockets):
            self._sockets.remove(socket)
            self.run(socket.close())

    def over_rate(self, key, limit, seconds=1.0):
        window, now = self._windows[key], time.monotonic()
        while window and window[0] <= now - seconds:
            window.popleft()
        if self.rate_limits and len(window) >= limit:
            self.throttled += 1
            return True
        window.append(now)
        return False

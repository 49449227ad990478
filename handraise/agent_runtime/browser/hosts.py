"""The allow-list of hosts, and the fence that holds a browser context to it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from playwright.sync_api import Error

from handraise.agent_runtime.browser.runner import PageRunner
from handraise.agent_runtime.guarding.errors import GuiError, NotAllowed

_ENTRY = re.compile(r"(?:https?://)?(\*\.)?([\w.-]+?|\[[\da-f:]+\])\.?(?::(\d+))?/?")


def host_of(url: str) -> str:
    return (urlsplit(url.removeprefix("blob:")).hostname or "").removesuffix(".")


def without_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)


def url_of(frame: Any) -> str:
    """A frame without an address of its own belongs to the page that made it."""
    while frame.parent_frame and frame.url.startswith(("about:", "data:")):
        frame = frame.parent_frame
    return str(frame.url)


class Hosts:
    def __init__(self, allow: Sequence[str] | None) -> None:
        self.names = ["*"] if allow is None else [allow] if isinstance(allow, str) else list(allow)
        self.are_all = "*" in self.names
        self._entries = [_entry(name) for name in self.names if name != "*"]

    def allows(self, url: str) -> bool:
        if self.are_all or url.startswith(("about:blank", "chrome-error:")):
            return True
        parts, host = urlsplit(url.removeprefix("blob:")), host_of(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
        return parts.scheme in ("http", "https") and any(
            (host.endswith(f".{name}") if below else host == name) and only in (None, port)
            for below, name, only in self._entries
        )

    def require(self, url: str) -> None:
        if not self.allows(url):
            place = urlsplit(url).netloc.rpartition("@")[2] or url[:40]
            raise NotAllowed(f"The host {place!r} is not on the allow-list ({', '.join(self.names)}).")


def _entry(name: str) -> tuple[bool, str, int | None]:
    found = _ENTRY.fullmatch(name.strip().lower())
    with suppress(UnicodeError):
        if found:
            return bool(found[1]), found[2].strip("[]").encode("idna").decode(), int(found[3] or 0) or None
    raise GuiError(f"allow has {name!r}. Write hosts like example.com, *.example.com or localhost:8000.")


class HostFilter:
    """Stops every page, frame and pop-up of one context from loading a document from another host.

    Playwright's own routes miss each redirect, and a page's session misses the pop-ups that it opens. The
    browser's session sees both.
    """

    def __init__(self, hosts: Hosts, runner: PageRunner) -> None:
        self._hosts, self._runner, self._do, self._context = hosts, runner, runner.finish, runner.page.context
        self._session: Any = None
        self.blocked: list[str] = []

    def put_up(self) -> None:
        if self._session or self._hosts.are_all:
            return
        browser = self._context.browser
        if browser is None or browser.browser_type.name != "chromium":
            raise GuiError(
                "allow needs Chromium, Chrome or Edge: no other browser lets a redirect be stopped."
            )
        self._id = self._ask(self._runner.page, "Target.getTargetInfo")["targetInfo"]["browserContextId"]
        session = self._do(browser.new_browser_cdp_session())
        session.on("Fetch.requestPaused", self._runner.handler(lambda paused: self._judge(session, paused)))
        self._do(session.send("Fetch.enable", {"patterns": [{"resourceType": "Document"}]}))
        self._session = session
        self._context.once("close", self._runner.handler(lambda _: self.take_down()))

    def take_down(self) -> None:
        session, self._session = self._session, None
        if session:
            with suppress(Error):  # the browser has closed
                self._do(session.detach())

    def _judge(self, session: Any, paused: dict[str, Any]) -> None:
        request, url, frame = {"requestId": paused["requestId"]}, paused["request"]["url"], paused["frameId"]
        with suppress(Error):  # its frame has gone
            if self._hosts.allows(url) or not self._is_ours(session, frame):
                self._do(session.send("Fetch.continueRequest", request))
                return
            self.blocked.append(url)
            # Unlike any other reason, this one leaves the page as it was.
            self._do(session.send("Fetch.failRequest", request | {"errorReason": "Aborted"}))

    def _is_ours(self, session: Any, frame: str) -> bool:
        if self._context.browser.contexts == [self._context]:
            return True
        with suppress(Error):  # only pages, and frames in a process of their own, are targets
            target = self._do(session.send("Target.getTargetInfo", {"targetId": frame}))["targetInfo"]
            return bool(target["browserContextId"] == self._id)
        for each in [each for page in self._context.pages for each in page.frames]:
            with suppress(Error):  # it shares its parent's session
                if frame in _frame_ids(self._ask(each, "Page.getFrameTree")["frameTree"]):
                    return True
        return False

    def _ask(self, page_or_frame: Any, method: str) -> Any:
        session = self._do(self._context.new_cdp_session(page_or_frame))
        try:
            return self._do(session.send(method))
        finally:
            self._do(session.detach())


def _frame_ids(tree: dict[str, Any]) -> Iterator[str]:
    yield tree["frame"]["id"]
    for child in tree.get("childFrames", []):
        yield from _frame_ids(child)

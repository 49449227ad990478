"""Finds browser-use's tab and elements in Playwright, which the guard works with."""

import asyncio
import secrets
from contextlib import AsyncExitStack, suppress
from typing import Any

from playwright.async_api import Error, async_playwright

from handraise.agent_runtime.browser.guard import AsyncGuard
from handraise.agent_runtime.client.awaited import AsyncClient
from handraise.agent_runtime.guarding.errors import ElementNotFound, GuiError

_TAB_SECONDS = 10


class Pages:
    def __init__(self, client: AsyncClient, options: dict[str, Any]) -> None:
        self._client, self._options, self._stack = client, options, AsyncExitStack()
        self._browser: Any = None
        self._guard: AsyncGuard | None = None
        self._by_target: dict[str, Any] = {}

    async def guard(self, session: Any) -> AsyncGuard:
        """On the tab that the agent is in."""
        if self._browser is None or not self._browser.is_connected():
            await self.close()
            playwright = await self._stack.enter_async_context(async_playwright())
            # With its defaults, Playwright would take the downloads and dismiss the dialogs.
            self._browser = await playwright.chromium.connect_over_cdp(
                session.cdp_url, headers=session.browser_profile.headers, no_defaults=True
            )
            self._browser.contexts[0].on("dialog", lambda _: None)
        page = await self._page(session.agent_focus_target_id)
        if self._guard is None:
            self._guard = await self._stack.enter_async_context(
                AsyncGuard(page, self._client, **self._options)
            )
        self._guard.page = page
        return self._guard

    async def close(self) -> None:
        await self._stack.aclose()
        self._browser, self._guard, self._by_target = None, None, {}

    async def _page(self, target: str) -> Any:
        for _ in range(_TAB_SECONDS * 20):
            for page in (each for context in self._browser.contexts for each in context.pages):
                if page not in self._by_target.values():
                    with suppress(Error):  # it has closed
                        cdp = await page.context.new_cdp_session(page)
                        self._by_target[
                            (await cdp.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
                        ] = page
                        await cdp.detach()
            if target in self._by_target:
                return self._by_target[target]
            await asyncio.sleep(0.05)
        raise GuiError("The agent's tab is not in the browser. Switch to another tab.")


async def handle_of(session: Any, page: Any, node: Any) -> Any:
    """The very element that the model chose, by a mark that it carries for a moment."""
    gone = ElementNotFound("That element is not on the page. Look at the page again.")
    if node is None:
        raise gone
    cdp, mark = await session.cdp_client_for_node(node), f"handraise-{secrets.token_hex(8)}"
    try:
        found = await cdp.cdp_client.send.DOM.resolveNode(
            {"backendNodeId": node.backend_node_id}, cdp.session_id
        )
        call = {
            "objectId": found["object"]["objectId"],
            "functionDeclaration": f"function () {{ this.setAttribute('{mark}', '') }}",
        }
        await cdp.cdp_client.send.Runtime.callFunctionOn(call, cdp.session_id)
    except RuntimeError:
        raise gone from None
    for frame in page.frames:
        with suppress(Error):  # it has gone
            if frame.url and (handle := await frame.query_selector(f"[{mark}]")):
                await handle.evaluate("(el, mark) => el.removeAttribute(mark)", mark)
                return handle
    raise gone

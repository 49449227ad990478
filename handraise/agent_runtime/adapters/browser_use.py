"""Puts each acting step of a browser-use agent under the browser's guard."""

import re
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote_plus

from browser_use import ActionResult
from pydantic import BaseModel, Field

from handraise.agent_runtime.adapters.browser_use_pages import Pages, handle_of
from handraise.agent_runtime.browser.guard import AsyncGuard
from handraise.agent_runtime.browser.runner import awaited
from handraise.agent_runtime.client.awaited import AsyncClient
from handraise.agent_runtime.errors import HandraiseError, Revoked
from handraise.agent_runtime.guarding.acting import Outcome
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.asking import TITLES, Question
from handraise.agent_runtime.guarding.errors import GuiError, ScreenChanged
from handraise.agent_runtime.guarding.model import Secret
from handraise.util import limits

AgentT = TypeVar("AgentT")

# These only look, or keep to the agent's own scratch folder. Any other is asked about, your own too.
_FREE = frozenset({
    "done", "wait", "extract", "search_page", "find_elements", "scroll", "find_text", "screenshot",
    "dropdown_options", "switch", "read_file", "write_file", "replace_file", "save_as_pdf",
})  # fmt: skip
_SEARCHES = {
    "duckduckgo": "https://duckduckgo.com/?q={}",
    "google": "https://www.google.com/search?q={}&udm=14",
    "bing": "https://www.bing.com/search?q={}",
}
_KEYS = {
    "ctrl": "Control", "cmd": "Meta", "command": "Meta", "option": "Alt", "esc": "Escape", "return": "Enter",
    **{way: f"Arrow{way.title()}" for way in ("up", "down", "left", "right")},
    **{name.lower(): name for name in (
        "Control", "Meta", "Alt", "Shift", "Enter", "Tab", "Escape", "Space", "Backspace", "Delete", "Home",
        "End", "PageUp", "PageDown", "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight",
    )},
}  # fmt: skip


class TakeOverAction(BaseModel):
    question: str = Field(description="What the person should do, in one line.")
    until: str | None = Field(None, description="Text that is on the page once it is done.")


class BrowserUseAdapter:
    """`BrowserUseAdapter().guard(agent)` is all that it takes.

    Args:
        client: Carries the questions. By default, one from the environment.
        **options: Those of `handraise.browser.Guard`, such as `allow`.
    """

    def __init__(self, client: AsyncClient | None = None, **options: Any) -> None:
        if not isinstance(client, AsyncClient | None):
            raise GuiError("browser-use runs on asyncio, so BrowserUseAdapter takes an AsyncClient.")
        self._client, self._options = client or AsyncClient(), options

    def guard(self, agent: AgentT) -> AgentT:
        """Make the agent ask before each step that acts, and give it the action `take_over`."""
        _Steps(agent, Pages(self._client, self._options)).attach()
        return agent


class _Steps:
    def __init__(self, agent: Any, pages: Pages) -> None:
        self._agent, self._pages = agent, pages
        self._act, self._close = agent.tools.act, agent.close

    def attach(self) -> None:
        agent = self._agent

        @agent.tools.action(  # type: ignore[untyped-decorator]
            "Have a person work the page: a sign-in, a code, a CAPTCHA, or a control that defeats you.",
            param_model=TakeOverAction,
            terminates_sequence=True,
        )
        async def take_over(params: TakeOverAction) -> Any:
            return ActionResult(error="This agent has no guard, so nobody can take over.")

        agent.tools.act, agent.close = self.act, self.close
        # A person takes longer than a step may. The request has a time-out of its own.
        agent.settings.step_timeout = limits.LONGEST_SECONDS

    async def close(self) -> None:
        await self._pages.close()
        await self._close()

    async def act(self, action: Any, browser_session: Any, **context: Any) -> Any:
        run = partial(self._act, action, browser_session, **context)
        if browser_session is not self._agent.browser_session:  # another agent shares these tools
            return await run()
        chosen = action.model_dump(exclude_unset=True)
        name = next((name for name, given in chosen.items() if given is not None), "done")
        try:
            guard = await self._pages.guard(browser_session)  # for the allow-list, even if this step is free
            if name in _FREE:
                return await run()
            step = _Step(self._agent, guard, name, chosen[name], run, context)
            outcome = await step.make()
        except HandraiseError as error:
            return ActionResult(error=str(error))
        said = outcome.detail
        if (decision := outcome.decision) is not None:
            if decision.task_stopped:
                self._agent.stop()
            if outcome and decision.edited:
                said += f". A person changed the text to {decision.args['value']!r}"
            notes = [decision.summary if outcome and decision.feedback else "", decision.instructions]
            said = "\n".join(filter(None, [said, *notes]))
        if not outcome:
            return ActionResult(error=f"Not done ({outcome.status}): {said}")
        result = step.result or ActionResult(extracted_content=said)
        result.long_term_memory = "\n".join(filter(None, [result.long_term_memory, said]))
        return result


class _Step:
    def __init__(
        self,
        agent: Any,
        guard: AsyncGuard,
        name: str,
        given: dict[str, Any],
        run: Callable[[], Awaitable[Any]],
        context: dict[str, Any],
    ) -> None:
        self._guard, self._asker, self._session = guard, guard._guard.asker, agent.browser_session
        self._name, self._given, self._run, self._context = name, given, run, context
        self.result: Any = None  # browser-use's own, where it made the step
        sensitive, registry = context.get("sensitive_data") or {}, agent.tools.registry
        known = {each.text for each in self._asker.secrets}
        self._asker.secrets += [Secret(each, None, (0, 0, 0, 0)) for each in set(_values(sensitive)) - known]
        params = registry.registry.actions[name].param_model(**given)
        self._params = (
            registry._replace_sensitive_data(params, sensitive, guard.page.url) if sensitive else params
        )
        self._is_secret = self._params != params
        thought = agent.state.last_model_output
        texts = {"goal": agent.task, "reasoning": (thought and thought.next_goal) or ""}
        self._fields = {name: self._asker.without_secrets(text)[:2000] for name, text in texts.items()}

    async def make(self) -> Outcome:
        params, guard = self._params, self._guard
        match self._name:
            case "take_over":
                return await guard.take_over(
                    "browser.take_over", params.question, until=params.until, **self._fields
                )
            case "click" if params.index is None:
                return await self._gesture(Action("click", await self._point()))
            case "click":
                element = await self._element()
                if element.options:  # A click would open a list that the model cannot see.
                    return Outcome(
                        "failed", f"Use select_dropdown, with one of: {', '.join(element.option_names)}"
                    )
                return await self._gesture(Action("click", element.handle))
            case "input":
                element = await self._element()
                kept = "" if params.clear else element.value or ""
                return await self._type(element.handle, kept + params.text)
            case "send_keys" if keys := _keys(params.keys):
                return await self._gesture(Action("press", keys=keys))
            case "send_keys":
                return await self._type(None, params.keys)
            case "select_dropdown" if (element := await self._element()).options and not self._is_secret:
                return await self._gesture(Action("select", element.handle, text=params.text))
            case "upload_file":
                title, target = self._asker.say(TITLES["upload"]), await self._file_field()
                return await guard.upload("browser.upload_file", title, target, self._file(), **self._fields)
            case "navigate" if params.url != "about:blank":
                return await awaited(self._as_it_is)(params.url)
            case "search" if search := _SEARCHES.get(params.engine.lower()):
                return await awaited(self._as_it_is)(search.format(quote_plus(params.query)))
        return await awaited(self._as_it_is)(None)

    async def _gesture(self, gesture: Action, **options: Any) -> Outcome:
        title = self._asker.say(TITLES[gesture.kind])
        return await self._guard.act(f"browser.{self._name}", title, gesture, **self._fields, **options)

    async def _type(self, target: Any, text: str) -> Outcome:
        options = {"secret": True} if self._is_secret else {"editable": ["value"]}
        return await self._gesture(Action("type", target, text=text), **options)

    def _as_it_is(self, url: str | None) -> Outcome:
        """browser-use makes the step itself on a yes, and so keeps its own rules, such as allowed_domains."""
        asker, gui = self._asker, self._asker.gui
        shown, gesture = (
            gui.aim(Action("goto", text=url), None, ()) if url else (gui.look(), Action("click", (0, 0)))
        )
        title = asker.say(TITLES["goto"]) if url else asker.say("Run {name}?", name=self._name)
        decision = asker.ask(Question(f"browser.{self._name}", title, self._fields), shown, args=self._given)
        if not decision:
            return Outcome("declined", decision.summary, decision)
        try:
            with asker.runner.enter(decision.claim()):
                if change := shown.change(gesture, seen=decision._was_seen):
                    raise ScreenChanged(change)
                self.result = asker.runner.finish(self._run())
                if self.result.error:
                    raise GuiError(asker.without_secrets(self.result.error))
        except Revoked as revoked:
            return Outcome("declined", revoked.detail)
        except (ScreenChanged, GuiError) as error:
            return Outcome("failed" if isinstance(error, GuiError) else "changed", str(error), decision)
        return Outcome("done", "", decision)

    async def _element(self) -> Any:
        node = await self._session.get_element_by_index(self._params.index)
        return await self._guard.element(await handle_of(self._session, self._guard.page, node))

    async def _point(self) -> tuple[float, float]:
        x, y, seen = self._params.coordinate_x, self._params.coordinate_y, self._session.llm_screenshot_size
        if x is None or y is None:
            raise GuiError("Give an index, or both coordinate_x and coordinate_y.")
        width, height = await self._guard.page.evaluate("[innerWidth, innerHeight]")
        return (x * width / seen[0], y * height / seen[1]) if seen else (x, y)

    async def _file_field(self) -> Any:
        node = await self._session.get_element_by_index(self._params.index)
        near = node and self._session.find_file_input_near_element(node)
        return await handle_of(self._session, self._guard.page, near or node)

    def _file(self) -> str:
        """Only one that browser-use would let the model send."""
        path, folder = self._params.path, self._context.get("file_system")
        if path in (*(self._context.get("available_file_paths") or ()), *self._session.downloaded_files):
            return str(path)
        if folder and (own := folder.get_file(path)):
            return str(folder.get_dir() / own.full_name)
        raise GuiError(f"{path!r} is not among the agent's available_file_paths.")


def _values(sensitive: dict[str, Any]) -> Iterator[str]:
    for each in sensitive.values():
        yield from _values(each) if isinstance(each, dict) else filter(None, [each])


def _keys(text: str) -> str | None:
    """As Playwright writes them, unless it is text to type."""
    names = [_KEYS.get(each.strip().lower(), each.strip()) for each in text.split("+")]
    *modifiers, key = names
    is_key = key in _KEYS.values() or re.fullmatch(r"F\d\d?", key) or (modifiers and len(key) == 1)
    return "+".join(names) if is_key and set(modifiers) <= {"Control", "Meta", "Alt", "Shift"} else None

"""Joins a Playwright page to a client."""

import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import ExitStack, asynccontextmanager
from decimal import Decimal
from functools import wraps
from pathlib import Path
from typing import Any, Self, TypeVar

from msgspec.structs import replace

from handraise.agent_runtime.browser.gui import PageGui
from handraise.agent_runtime.browser.runner import AsyncPageRunner, PageRunner, awaited
from handraise.agent_runtime.client.awaited import AsyncClient, AsyncTask
from handraise.agent_runtime.client.blocking import Client
from handraise.agent_runtime.guarding.acting import Outcome
from handraise.agent_runtime.guarding.action import Action
from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.guarding.guard import BaseGuard
from handraise.agent_runtime.guarding.memory import ElementMemory
from handraise.agent_runtime.guarding.model import Element, Target
from handraise.model.form import as_text
from handraise.model.request import Box
from handraise.util.i18n import Locale

T = TypeVar("T")
Files = str | Path | Sequence[str | Path]

_MOST_UPLOAD_BYTES = 50 * 1000 * 1000  # Playwright's limit for content that is handed to it


class Guard(BaseGuard):
    """Asks before it acts on a page of Playwright's sync API.

    Args:
        page: The page. Its whole context is held to `allow`.
        client: Carries the questions.
        allow: The hosts that may be opened. None is all.
        memory: Remembers the elements that people have identified.
        mask: Boxes to cover in every screenshot.
        locale: The language of the guard's own words.
        patience: Seconds to wait for an element to appear.
    """

    def __init__(
        self,
        page: Any,
        client: Client | AsyncClient,
        *,
        allow: Sequence[str] | None = None,
        memory: ElementMemory | None = None,
        mask: Sequence[Box] = (),
        locale: Locale = "en",
        patience: float = 5,
        _is_async: bool = False,  # inside an AsyncGuard
    ) -> None:
        _require_twins(page, client, is_async=_is_async)
        self._runner = AsyncPageRunner(page) if _is_async else PageRunner(page)
        self._gui = PageGui(self._runner, allow, patience)
        super().__init__(self._gui, client, memory, mask, locale)
        self.blocked = self._gui.fence.blocked
        if not _is_async:
            self._gui.fence.put_up()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def page(self) -> Any:
        """Set it to go on in another page of the same context, such as a pop-up."""
        return self._runner.page

    @page.setter
    def page(self, page: Any) -> None:
        if page.context != self.page.context:
            raise GuiError("That page is of another browser context. Give it a guard of its own.")
        self._runner.page = page

    def close(self) -> None:
        """Lift the allow-list."""
        self._gui.fence.take_down()

    def element(self, target: Target, *, label: str | None = None, score: float | None = None) -> Element:
        """The target as an `Element`. For `identify` and `pick`, give your model's own label and score."""
        self.asker.require_screen()
        found = self._gui.resolve(target)
        return replace(found, label=found.label if label is None else label, score=score)

    def fill(
        self, action: str, title: str, into: Target, value: str | int | Decimal | None = None, **options: Any
    ) -> Outcome:
        """Without a `value`, a person gives it, as for a CAPTCHA. With one, this is `type`."""
        if value is None:
            return super().fill(action, title, into, **options)
        return self.type(action, title, value, into, **options)

    def select(
        self, action: str, title: str, target: Target, option: str | Sequence[str], **options: Any
    ) -> Outcome:
        """`option` is its label or its value, or a list of those for a `<select multiple>`."""
        wanted = tuple(option) if isinstance(option, list | tuple) else (as_text(option),)
        if not wanted:
            raise GuiError("select needs at least one option.")
        return self.act(action, title, Action("select", target, options=wanted), **options)

    def drag(self, action: str, title: str, target: Target, to: Target, **options: Any) -> Outcome:
        """Drag `target` with the left button, and drop it on `to`."""
        return self.act(action, title, Action("drag", target, to=to), **options)

    def press(self, action: str, title: str, keys: str, on: Target = None, **options: Any) -> Outcome:
        """Keys as Playwright writes them, such as "Enter" or "Control+s"."""
        return self.act(action, title, Action("press", on, keys=keys), **options)

    def upload(self, action: str, title: str, target: Target, files: Files, **options: Any) -> Outcome:
        """The files are read once, before the question, so what was shown is what is sent."""
        content = self._runner.compute(lambda: _read([files] if isinstance(files, str | Path) else files))
        return self.act(action, title, Action("upload", target, files=content), **options)

    def goto(self, action: str, title: str, url: str, **options: Any) -> Outcome:
        """Open `url` on a yes."""
        return self.act(action, title, Action("goto", text=url), **options)

    def pick(self, action: str, title: str, candidates: Any, **fields: Any) -> Outcome:
        """Ambiguity: which of these? `candidates` is a list of targets, or a locator that fits several."""
        candidates = self.page.locator(candidates) if isinstance(candidates, str) else candidates
        if hasattr(candidates, "all"):
            candidates = self._runner.finish(candidates.all())
        return super().pick(action, title, candidates, **fields)


def _twin(method: Callable[..., T]) -> Callable[..., Coroutine[Any, Any, T]]:
    """A method of `AsyncGuard`, with the signature and the docstring of `Guard`'s."""

    @wraps(method)
    async def run(self: "AsyncGuard", /, *args: Any, **kwargs: Any) -> T:
        return await awaited(method)(self._guard, *args, **kwargs)

    return run


class AsyncGuard:
    """`Guard` for Playwright's async API, with the same options. Each method is awaited.

    The allow-list holds from `async with` or the first call, whichever comes first.
    """

    def __init__(self, page: Any, client: AsyncClient, **options: Any) -> None:
        self._guard = guard = Guard(page, client, _is_async=True, **options)
        self.client, self.memory, self.blocked = client, guard.memory, guard.blocked

    click = _twin(Guard.click)
    type = _twin(Guard.type)
    fill = _twin(Guard.fill)
    select = _twin(Guard.select)
    drag = _twin(Guard.drag)
    press = _twin(Guard.press)
    upload = _twin(Guard.upload)
    goto = _twin(Guard.goto)
    act = _twin(Guard.act)
    identify = _twin(Guard.identify)
    pick = _twin(Guard.pick)
    check_screen = _twin(Guard.check_screen)
    take_over = _twin(Guard.take_over)
    verify = _twin(Guard.verify)
    branch = _twin(Guard.branch)
    element = _twin(Guard.element)
    step = _twin(Guard.step)
    undo = _twin(Guard.undo)
    screenshot = _twin(Guard.screenshot)
    close = _twin(Guard.close)

    async def __aenter__(self) -> Self:
        await awaited(self._guard._gui.fence.put_up)()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def page(self) -> Any:
        return self._guard.page

    @page.setter
    def page(self, page: Any) -> None:
        self._guard.page = page

    @property
    def waiting(self) -> Any:
        """As `Guard.waiting`."""
        return self._guard.waiting

    @asynccontextmanager
    async def task(self, id: str, **options: Any) -> AsyncIterator[AsyncTask]:
        """As `Guard.task`, for `async with`."""
        await self.__aenter__()
        stack = ExitStack()
        task = await awaited(stack.enter_context)(self._guard.task(id, **options))
        try:
            yield task
        except BaseException as error:
            await awaited(stack.__exit__)(error.__class__, error, error.__traceback__)
            raise
        await awaited(stack.close)()


def _require_twins(page: Any, client: object, *, is_async: bool) -> None:
    if not hasattr(page, "main_frame"):
        raise GuiError(f"A browser's guard takes a Playwright page, not {type(page).__name__}.")
    if inspect.iscoroutinefunction(page.goto) != is_async or isinstance(client, AsyncClient) != is_async:
        raise GuiError(
            "Guard takes a page of playwright.sync_api and a Client;"
            " AsyncGuard, a page of playwright.async_api and an AsyncClient."
        )


def _read(files: Sequence[str | Path]) -> tuple[tuple[str, bytes], ...]:
    paths = [Path(each).expanduser() for each in files]
    try:
        if not paths or sum(path.stat().st_size for path in paths) > _MOST_UPLOAD_BYTES:
            raise GuiError("upload takes one file or more, of up to 50 MB together.")
        return tuple((path.name, path.read_bytes()) for path in paths)
    except OSError as error:
        raise GuiError(f"Cannot read {error.filename!r}: {error.strerror}.") from None

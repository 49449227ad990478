"""A corner window that shows one waiting request at a time. It has no field, so it never needs the focus."""

import tkinter as tk
import webbrowser
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from PIL import ImageTk
from PIL.Image import Image

from handraise.cli.people.api import Api, ApiError
from handraise.cli.people.overlay_window.content import content_of, crop_of
from handraise.model.commands import Answer
from handraise.model.images import open_picture
from handraise.model.view import RequestView
from handraise.privacy.invisible import one_line
from handraise.util.i18n import Locale, translate
from handraise.util.text import shorten

NAME = "handraise-overlay"  # by which `Desktop` knows to keep agents off it
_POLL_MS = 1000
_ARMING_MS = 700  # a click meant for what was here before must not answer what is here now
_INK, _SOFT, _PAPER, _GREEN, _RED, _GREY = "#111827", "#59616d", "#ffffff", "#15803d", "#b91c1c", "#e5e7eb"


class Overlay:
    def __init__(self, api: Api, corner: str, locale: Locale) -> None:
        self._api, self._corner, self._locale = api, corner, locale
        self._worker = ThreadPoolExecutor(1)
        self._views: list[RequestView] = []
        self._shown: RequestView | None = None
        self._trouble = ""  # the latest poll's error
        self.buttons: dict[str, tk.Button] = {}
        self.root = tk.Tk(className=NAME)
        self.root.withdraw()
        self.root.title(NAME)
        # Unmanaged, so that no window manager gives it the focus when it appears or is clicked.
        self.root.overrideredirect(True)
        self.root.attributes("-topmost", True)
        self.root.configure(background=_PAPER, highlightthickness=2, highlightbackground="#d97706")
        self._unit = self.root.winfo_fpixels("1i") / 96
        self._width = round(320 * self._unit)
        self._body = tk.Frame(self.root)
        self._count = self._status = tk.Label(self._body)
        self._poll()

    def run(self) -> None:
        try:
            self.root.mainloop()
        finally:
            self.close()

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        for timer in self.root.tk.splitlist(self.root.tk.call("after", "info")):
            self.root.after_cancel(timer)
        self.root.destroy()

    def _later(self, work: Callable[[], Any], then: Callable[[Future[Any]], None]) -> None:
        """The network on the worker, and Tk only on its own thread."""
        future = self._worker.submit(work)

        def look() -> None:
            if future.done():
                then(future)
            else:
                self.root.after(30, look)

        look()

    def _poll(self) -> None:
        def update(result: Future[list[RequestView]]) -> None:
            self.root.after(_POLL_MS, self._poll)
            try:
                self._views = result.result()
            except ApiError as error:
                self._trouble = str(error)
                if self._shown is None:
                    self._clear()
                    self._status = self._label("", _RED)
                self._tell(self._trouble)
                return
            if self._trouble and self._shown:
                self._tell("")
            self._trouble = ""
            self._refresh()

        self._later(lambda: self._api.page(status="open", mine=True, limit=100).items[::-1], update)

    def _refresh(self, step: int = 0) -> None:
        if not self._views:
            self._shown = None
            self._clear()
            self.root.withdraw()
            return
        ids = [view.id for view in self._views]
        index = (ids.index(self._shown.id) + step) % len(ids) if self._shown and self._shown.id in ids else 0
        view = self._views[index]
        if self._shown is None or (view.id, view.revision) != (self._shown.id, self._shown.revision):
            self._shown = view
            self._clear()
            self._later(partial(self._crop, view), lambda crop: self._draw(view, crop.result()))
        elif self.buttons:
            self._number()
            self.root.lift()

    def _crop(self, view: RequestView) -> Image | None:
        with suppress(ApiError):
            if view.screenshot_url:
                return crop_of(
                    open_picture(self._api.screenshot(view.id)), view, self._width, self._width * 9 // 20
                )
        return None

    def _clear(self) -> None:
        self._body.destroy()
        self.buttons = {}
        self._body = tk.Frame(self.root, background=_PAPER, padx=12, pady=10)
        self._body.pack()

    def _draw(self, view: RequestView, crop: Image | None) -> None:
        if view is not self._shown:
            return
        self._clear()
        content = content_of(view, self._locale)
        tk.Frame(self._body, width=self._width, background=_PAPER).pack()
        self._count = self._label("", _SOFT, size=9)
        self._label(content.title, size=12, weight="bold")
        for fact in content.facts:
            # A band each, so that a long value cannot pass off its second line as another argument.
            band = self._label(fact, size=11)
            band.configure(background="#f1f3f6")
            band.pack_configure(pady=2)
        if crop is not None:
            self._photo = ImageTk.PhotoImage(crop, master=self.root)
            tk.Label(self._body, image=self._photo, borderwidth=1, background=_GREY).pack(pady=4)
        for note in content.notes:
            self._label(note, _SOFT, size=9)
        self.root.update_idletasks()
        # On a small screen, even short arguments can run off the edge.
        needed = self._body.winfo_reqheight() + (len(content.yes) + 2) * 40 * self._unit
        is_whole = content.is_whole and needed < self.root.winfo_screenheight()
        yes = content.yes if is_whole else []
        if not is_whole:
            self._label(self._say("Too long to show whole. Open it to decide."), _RED, size=9)
        elif not yes:
            self._label(self._say("Open it to type your answer."), _SOFT, size=9)
        row = tk.Frame(self._body, background=_PAPER)
        for label, answer in yes:
            self._button(
                row if answer.choice is None else self._body,
                label,
                partial(self._answer, view, answer),
                _GREEN,
            )
        row.pack(fill="x")
        self._button(
            row, self._say("Reject"), partial(self._answer, view, Answer("reject", view.revision)), _RED
        )
        self._button(row, self._say("Open"), partial(webbrowser.open, view.url))
        self._button(row, self._say("Next"), partial(self._refresh, 1))
        self._status = self._label("", _RED, size=9)
        self._number()
        self._tell("")
        self.root.after(_ARMING_MS, self._arm, self.buttons, True)

    def _number(self) -> None:
        ids = [each.id for each in self._views]
        if (view := self._shown) and view.id in ids:
            parts = (
                f"{ids.index(view.id) + 1}/{len(ids)}",
                view.agent,
                view.request.action,
                view.request.risk,
            )
            self._count.configure(text=shorten(one_line(" · ".join(parts)), 120))

    def _tell(self, message: str) -> None:
        self._status.configure(text=message)
        if message:
            self._status.pack(fill="x")
        else:
            self._status.pack_forget()
        across, down = ("-" if side in self._corner else "+" for side in ("right", "bottom"))
        self.root.geometry(f"{across}16{down}48")
        self.root.update_idletasks()
        self.root.deiconify()
        self.root.lift()

    def _arm(self, buttons: dict[str, tk.Button], armed: bool) -> None:
        if buttons is self.buttons:
            for button in buttons.values():
                button.configure(state="normal" if armed else "disabled")

    def _answer(self, view: RequestView, answer: Answer) -> None:
        def done(result: Future[None]) -> None:
            try:
                result.result()
            except ApiError as error:
                if buttons is self.buttons:
                    self._tell(str(error))
                    self._arm(buttons, True)
                return
            self._views = [each for each in self._views if each.id != view.id]
            self._refresh()

        self._arm(buttons := self.buttons, False)
        self._later(partial(self._api.post, view.id, "decision", answer), done)

    def _label(self, text: str, colour: str = _INK, size: int = 10, weight: str = "normal") -> tk.Label:
        label = tk.Label(
            self._body, text=text, foreground=colour, background=_PAPER, font=("Helvetica", size, weight)
        )
        label.configure(wraplength=self._width, justify="left", anchor="w")
        label.pack(fill="x")
        return label

    def _button(self, parent: tk.Frame, text: str, command: Callable[[], object], colour: str = "") -> None:
        button = self.buttons[text] = tk.Button(
            parent, text=text, command=command, state="disabled", takefocus=False
        )
        button.configure(font=("Helvetica", 10, "bold" if colour else "normal"), wraplength=self._width - 30)
        button.configure(
            foreground=colour or _INK, background=_GREY, relief="flat", highlightthickness=0, padx=6
        )
        button.pack(
            side="top" if parent is self._body else "left", fill="x", expand=True, padx=2, pady=(6, 0)
        )

    def _say(self, sentence: str) -> str:
        return translate(self._locale, sentence)

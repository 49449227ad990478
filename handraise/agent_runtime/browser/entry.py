"""Types as a person does, and reads the field back before saying that it did."""

import re
from contextlib import suppress
from decimal import Decimal

from playwright.sync_api import Error

from handraise.agent_runtime.browser.dom import Dom, PageElement
from handraise.agent_runtime.browser.runner import PageRunner
from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.guarding.model import fold
from handraise.agent_runtime.guarding.runner import until

_MOST_KEYS = 64  # A longer text is put in at once, as a person would paste it.
_SETTLE_SECONDS = 0.5
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_FORMATTED = re.compile(r"(?P<before>\D*?)(?P<digits>\d[\d,.']*)(?P<after>\D*)")


def enter(runner: PageRunner, dom: Dom, element: PageElement, text: str, *, over: bool) -> bool:
    """`over` what it holds, or at the caret. True if one field took it all, so that it can be put back."""
    do, keyboard = runner.finish, runner.page.keyboard
    typing = dom.handle(element.frame, "typing", element.handle)
    held: list[str] | None = None
    is_sent = True

    def has_arrived() -> bool:
        nonlocal held
        held = None
        with suppress(Error):  # The last key has led to another page.
            held = do(typing.evaluate("(typing) => typing.held()"))
        if held is None:
            return is_sent
        return agrees("".join(held), text) or (not over and _bare(text) in _bare("".join(held)))

    # A line break would be a press of Enter, which sends a form.
    by_keys = element.entry == "keys" and 0 < len(text) <= _MOST_KEYS and text.isprintable()
    if by_keys:
        if over:
            do(element.handle.select_text())
        for number, character in enumerate(text):
            if not (is_sent := do(typing.evaluate("(typing, first) => typing.isReady(first)", number == 0))):
                break
            do(keyboard.type(character))
    else:
        do(element.handle.fill(text) if over else keyboard.insert_text(text))
    if until(has_arrived, _SETTLE_SECONDS, runner.sleep):
        return held is not None and len(held) == 1
    if over and held is not None and len(held) == 1:
        if by_keys:  # Some masks move the caret, or complete a word, and take only a whole text.
            do(element.handle.fill(text))
            if until(has_arrived, _SETTLE_SECONDS, runner.sleep):
                return True
        with suppress(Error):  # What nobody approved must not stay there.
            do(element.handle.fill(element.value or ""))
    # Neither text is quoted, since it may be a secret.
    raise GuiError(f"{element.mention} did not take the text: it cut, changed or refused it.")


def agrees(held: str, wanted: str) -> bool:
    """Whether a field only dressed the text up, as with a telephone's hyphens or an amount's commas."""
    if _NUMBER.fullmatch(wanted) and (found := _FORMATTED.fullmatch(fold(held))):
        is_negative = bool(re.search("[-−(]", found["before"]))
        digits = found["digits"].replace("'", "")
        if re.fullmatch(r"\d{1,3}(\.\d{3})*,\d{1,2}", digits):
            digits = digits.replace(".", "").replace(",", ".")
        elif re.fullmatch(r"\d{1,3}(,\d{2,3})*,\d{3}(\.\d*)?", digits):
            digits = digits.replace(",", "")
        is_number = re.fullmatch(r"\d+(\.\d*)?", digits) is not None
        return is_number and Decimal("-" * is_negative + digits) == Decimal(wanted)
    return _bare(held) == _bare(wanted)


def _bare(text: str) -> str:
    """Points, commas and a leading minus stay: without them, an amount is another."""
    return re.sub(r"(?<=.)-|[()/\u200b]", "", fold(text))

"""Verifies the live store or an export, and holds screenshots and stored requests against the record."""

import codecs
import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import DecodeError

from handraise.bot.audit.chain import chain_events
from handraise.bot.audit.checking import Checker, Report
from handraise.bot.audit.lines import public_keys
from handraise.bot.audit.reading import record_lines
from handraise.bot.bot import Bot
from handraise.bot.lookup import stored_case
from handraise.core import exact_json
from handraise.core.event import Event
from handraise.store.screenshots import Screenshots

# Far longer than any event, yet a wrong file with no line breaks is not read whole.
_LONGEST_LINE = 16 * 1024 * 1024

Watch = Callable[[Iterable[bytes]], Iterable[bytes]]


def verify_store(
    bot: Bot, *, keys: Collection[str] = (), expect: str | None = None, watch: Watch = iter
) -> Report:
    """`report.ok`, or `report.faults` with the first bad entry first. `watch` sees each line go by."""
    chain_events(bot)
    checker = Checker([*public_keys(bot.keyring), *keys], expect)
    pictures = _Pictures(bot.screenshots, checker.report)
    checker.report.requests = 0
    for seq, event in filter(None, map(checker.read, watch(record_lines(bot)))):
        pictures.see(seq, event)
        if event.type == "decided":
            _check_case(bot, checker.report, pictures, seq, event)
    pictures.finish()
    return checker.finish()


def verify_export(
    path: Path,
    keys: Collection[str],
    *,
    screenshots: Screenshots | None = None,
    expect: str | None = None,
    watch: Watch = iter,
) -> Report:
    """Needs no Redis, config or secret."""
    checker = Checker(keys, expect)
    pictures = screenshots and _Pictures(screenshots, checker.report)
    for seq, event in filter(None, map(checker.read, watch(_file_lines(path)))):
        if pictures:
            pictures.see(seq, event)
    if pictures:
        pictures.finish()
    return checker.finish()


def _file_lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while line := file.readline(_LONGEST_LINE):
            if line := line.removeprefix(codecs.BOM_UTF8).strip():
                yield line


class _Pictures:
    def __init__(self, screenshots: Screenshots, report: Report) -> None:
        report.screenshots = 0
        self._report = report
        self._screenshots = screenshots
        # Each leaves when its expiry is read, so this holds one `screenshot_retention` at most.
        self._absent: dict[str, int] = {}
        self.is_true = lru_cache(1024)(self._is_true)

    def _is_true(self, digest: str) -> bool | None:
        png = self._screenshots.unchecked(digest)
        return None if png is None else hashlib.sha256(png).hexdigest() == digest

    def see(self, seq: int, event: Event) -> None:
        if event.type == "screenshots_expired":
            digests = map(str, event.detail.get("digests", ()))
            self._report.screenshots_expired += sum(self._absent.pop(each, 0) > 0 for each in digests)
        elif event.type == "asked" and (digest := event.screenshot_digest):
            if self.is_true(digest) is None:
                self._absent.setdefault(digest, seq)
            elif self.is_true(digest):
                self._report.screenshots = (self._report.screenshots or 0) + 1
            else:
                self._report.fault(seq, f"the screenshot of {event.request} was swapped: it is not {digest}")

    def finish(self) -> None:
        for digest, seq in self._absent.items():
            self._report.fault(seq, f"its screenshot {digest} is gone, and no expiry is on record")


def _check_case(bot: Bot, report: Report, pictures: _Pictures, seq: int, event: Event) -> None:
    """What the inbox and the API show of a closed request is what the record says."""
    try:
        case = stored_case(bot, event.request or "")
    except (DecodeError, ValueError):
        report.fault(seq, f"the stored request {event.request} cannot be read")
        return
    # Not a fault: a restored backup lacks later decisions, and a law may have a request erased.
    if case is None or case.outcome is None:
        report.requests_absent += 1
        return
    report.requests = (report.requests or 0) + 1
    pairs = {
        "status": (case.status, event.detail.get("status")),
        "deciders": (case.outcome.by, event.detail.get("people")),
        "arguments": (exact_json.digest(case.args), event.args_digest),
        "screenshot": (case.screenshot and case.screenshot.marked, event.screenshot_digest),
    }
    if differing := [name for name, (stored, recorded) in pairs.items() if stored != recorded]:
        report.fault(seq, f"the stored request {case.id} differs from this in its {' and '.join(differing)}")
    elif (
        (picture := case.screenshot)
        and picture.digest != picture.marked
        and pictures.is_true(picture.digest) is False
    ):
        report.fault(seq, f"the unmarked screenshot of {case.id} was swapped: it is not {picture.digest}")

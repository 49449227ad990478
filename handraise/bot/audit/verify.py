"""Verifies the live store or an export, and holds screenshots and stored requests against the record."""

import codecs
import hashlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import DecodeError

from handraise.bot.audit.chain import chain_events
from handraise.bot.audit.checking import Checker, Report
from handraise.bot.audit.lines import public_keys
from handraise.bot.audit.reading import record_lines
from handraise.bot.config.keyring import Keyring
from handraise.core import exact_json
from handraise.core.event import Event
from handraise.core.privacy.masking import without_secrets
from handraise.store.lookup import stored_case
from handraise.store.screenshots import Screenshots
from handraise.store.store import Store

# Far longer than any event, yet a wrong file with no line breaks is not read whole.
_LONGEST_LINE = 16 * 1024 * 1024

Watch = Callable[[Iterable[bytes]], Iterable[bytes]]


def verify_store(
    store: Store,
    keyring: Keyring,
    *,
    keys: Collection[str] = (),
    expect: str | None = None,
    watch: Watch = iter,
) -> Report:
    """`report.ok`, or `report.faults` with the first bad entry first. `watch` sees each line go by."""
    chain_events(store, time.time())
    checker = Checker([*public_keys(keyring), *keys], expect)
    pictures = _Pictures(store.screenshots, checker.report)
    cases = _Cases(store, checker.report, pictures)
    for seq, event in filter(None, map(checker.read, watch(record_lines(store, keyring, time.time())))):
        pictures.see(seq, event)
        cases.see(seq, event)
    pictures.finish()
    cases.finish()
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
            # Looked at again: an expired picture may have been sent anew while this ran.
            if not self._is_true(digest):
                self._report.fault(seq, f"its screenshot {digest} is gone, and no expiry is on record")


class _Cases:
    """What the inbox and the API show of a closed request must be what the record says."""

    def __init__(self, store: Store, report: Report, pictures: _Pictures) -> None:
        report.requests = 0
        self._store, self._report, self._pictures = store, report, pictures
        self._differing: list[tuple[int, str, str]] = []
        self._decided_last: dict[str, int] = {}  # only for those that differ
        self._rewound_at = 0

    def see(self, seq: int, event: Event) -> None:
        if event.type == "redis_rewound":
            self._rewound_at = seq
        elif event.type == "decided" and event.request is not None:
            problem = self._compare(event.request, event)
            if problem is not None:
                self._differing.append((seq, event.request, problem))
            if problem is not None or event.request in self._decided_last:
                self._decided_last[event.request] = seq

    def finish(self) -> None:
        for seq, request_id, problem in self._differing:
            # A restored backup reopened it, and it was decided again.
            if seq < min(self._rewound_at, self._decided_last[request_id]):
                self._report.requests_absent += 1
            else:
                self._report.fault(seq, f"the stored request {request_id} {problem}")

    def _compare(self, request_id: str, event: Event) -> str | None:
        try:
            case = stored_case(self._store, request_id)
        except (DecodeError, ValueError):
            return "cannot be read"
        # Not a fault: a restored backup lacks later decisions, and a law may have a request erased.
        if case is None or case.decision is None:
            self._report.requests_absent += 1
            return None
        picture = case.screenshot
        pairs = {
            "status": (case.status, event.detail.get("status")),
            "deciders": (without_secrets(case.decision.by), event.detail.get("people")),
            "arguments": (exact_json.digest(case.args), event.args_digest),
            "screenshot": (picture and picture.marked, event.screenshot_digest),
        }
        if differing := [name for name, (stored, recorded) in pairs.items() if stored != recorded]:
            return f"differs from this in its {' and '.join(differing)}"
        if picture and picture.digest != picture.marked and self._pictures.is_true(picture.digest) is False:
            return f"had its unmarked screenshot swapped: it is not {picture.digest}"
        self._report.requests = (self._report.requests or 0) + 1
        return None

"""Verifies the live store or an export, and holds screenshots and stored requests against the record."""

import codecs
import hashlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path

from handraise.bot.audit.checking import Checker, Report
from handraise.bot.audit.hash_chain import chain_events
from handraise.bot.audit.ledger import Ledger
from handraise.bot.audit.lines import Entry, parse, public_keys
from handraise.bot.audit.reading import record_lines
from handraise.bot.audit.signatures import Signatures
from handraise.bot.audit.stored import compare_stored
from handraise.bot.config.keyring import Keyring
from handraise.model.event import Event, read_event
from handraise.store.audit import rollback_marker
from handraise.store.blobs.screenshots import Screenshots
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
    with closing(Ledger(checker.report)) as ledger:
        pictures = _Pictures(store.screenshots, checker.report, ledger)
        report = _read(watch(record_lines(store, keyring, time.time())), checker, ledger, pictures)
        end = int(report.head.partition(":")[0])

        def read_on() -> None:
            chain_events(store, time.time())
            for entry in map(parse, record_lines(store, keyring, time.time(), report.segments)):
                if isinstance(entry, Entry) and entry.seq > end and (event := read_event(entry.event)):
                    ledger.see(entry.seq, event)

        compare_stored(store, ledger, report, pictures.is_true, read_on)
    if rollback_marker.is_behind(store):
        report.fault(end + 1, "Redis has gone back in time. Start Handraise, which applies what was sealed")
    return report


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
    with closing(Ledger(checker.report)) as ledger:
        pictures = _Pictures(screenshots, checker.report, ledger) if screenshots else None
        return _read(watch(_file_lines(path)), checker, ledger, pictures)


def _read(lines: Iterable[bytes], checker: Checker, ledger: Ledger, pictures: "_Pictures | None") -> Report:
    signatures = Signatures(checker.report, ledger)
    for seq, event in filter(None, map(checker.read, lines)):
        ledger.see(seq, event)
        signatures.see(seq, event)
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
    def __init__(self, screenshots: Screenshots, report: Report, ledger: Ledger) -> None:
        report.screenshots = 0
        self._report = report
        self._screenshots = screenshots
        self._absent = ledger.marks("absent")  # each leaves when its expiry is read
        self.is_true = lru_cache(1024)(self._is_true)

    def _is_true(self, digest: str) -> bool | None:
        png = self._screenshots.unchecked(digest)
        return None if png is None else hashlib.sha256(png).hexdigest() == digest

    def see(self, seq: int, event: Event) -> None:
        if event.type == "screenshots_expired":
            digests = map(str, event.detail.get("digests", ()))
            self._report.screenshots_expired += sum(map(self._absent.remove, digests))
        elif digest := event.new_picture:
            if self.is_true(digest) is None:
                self._absent.add(digest, seq)
            elif self.is_true(digest):
                self._report.screenshots = (self._report.screenshots or 0) + 1
            else:
                self._report.fault(seq, f"the screenshot of {event.request} was swapped: it is not {digest}")

    def finish(self) -> None:
        for digest, seq in self._absent:
            # Looked at again: an expired picture may have been sent anew while this ran.
            if not self._is_true(digest):
                self._report.fault(seq, f"its screenshot {digest} is gone, and no expiry is on record")

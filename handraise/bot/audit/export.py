"""Writes the record out: as JSON Lines that can be verified, or as CSV to read."""

import csv
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from math import inf
from typing import TextIO

from handraise.bot.audit.checking import Checker, Report
from handraise.bot.audit.hash_chain import chain_events
from handraise.bot.audit.lines import parse, public_keys
from handraise.bot.audit.reading import record_lines
from handraise.bot.audit.verify import Watch
from handraise.bot.config.keyring import Keyring
from handraise.model.event import Event
from handraise.privacy.invisible import one_line
from handraise.store.blobs.screenshots import Screenshots
from handraise.store.store import Store
from handraise.util import exact_json
from handraise.util.text import shorten

_FIELDS = ("type", "request", "agent", "by", "via", "revision")
_DIGESTS = ("args_digest", "screenshot_digest", "config_digest")
COLUMNS = ("seq", "at", *_FIELDS, "status", "detail", *_DIGESTS, "hash", "args")
_CELL_BYTES = 32_000  # Excel's limit is 32,767 characters


def export_lines(
    store: Store,
    keyring: Keyring,
    out: TextIO,
    *,
    screenshots: Screenshots | None = None,
    watch: Watch = iter,
) -> Report:
    """The record as it is stored, faults included. The report says whether the chain held."""
    chain_events(store, time.time())
    checker = Checker(public_keys(keyring))
    for line in watch(record_lines(store, keyring, time.time())):
        out.write(line.decode(errors="replace") + "\n")
        _copy_screenshot(store, checker.read(line), screenshots)
    return checker.finish()


def export_csv(
    store: Store,
    keyring: Keyring,
    out: TextIO,
    *,
    since: float = -inf,
    until: float = inf,
    screenshots: Screenshots | None = None,
    watch: Watch = iter,
) -> Report:
    chain_events(store, time.time())
    checker, writer = Checker(public_keys(keyring)), csv.writer(out, quoting=csv.QUOTE_ALL)
    out.write("\ufeff")  # without it, Excel garbles Chinese
    writer.writerow(COLUMNS)
    for line in watch(record_lines(store, keyring, time.time())):
        if (found := checker.read(line)) and since <= found[1].at < until:
            writer.writerow(map(_cell, _row(*found, getattr(parse(line), "hash", ""))))
            _copy_screenshot(store, found, screenshots)
    return checker.finish()


def _copy_screenshot(store: Store, found: tuple[int, Event] | None, screenshots: Screenshots | None) -> None:
    if screenshots and found and (digest := found[1].new_picture):
        store.screenshots.copy_to(screenshots, digest)


def _row(seq: int, event: Event, hash: str) -> Iterable[object]:
    return (
        seq,
        datetime.fromtimestamp(event.at, UTC).isoformat(timespec="milliseconds"),
        *(getattr(event, name) for name in _FIELDS),
        event.detail.get("status"),
        exact_json.dumps(event.detail) if event.detail else None,
        *(getattr(event, name) for name in _DIGESTS),
        hash,
        exact_json.dumps(event.args) if event.args else None,
    )


def _cell(value: object) -> str:
    """Text that no spreadsheet takes for a formula."""
    text = "" if value is None else shorten(one_line(str(value)), _CELL_BYTES)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text

"""Takes the scans that cards are waiting for, oldest first, and puts each result on its case."""

import logging
import threading
from contextlib import closing

from handraise.bot.cards.copies import awaits_scan
from handraise.bot.commands.handler import Commands
from handraise.bot.scanning.scanner import ScanFailed, Scanner
from handraise.model.case import Case
from handraise.model.commands import Scanned
from handraise.store.delivery import scans
from handraise.store.redis.connection import StoreError
from handraise.store.requests.cases import read_cases

_SWEEP_SECONDS = 0.2
_MOST_AT_ONCE = 100

log = logging.getLogger("handraise.scanning")


def run_scans(commands: Commands, stop: threading.Event) -> None:
    """Any number of processes may run this. A scan that is cut short is still wanted, and is taken again."""
    with closing(Scanner()) as scanner:
        while not stop.wait(_SWEEP_SECONDS):
            scanner.close_if_idle()
            try:
                for request_id in scans.oldest(commands.store, _MOST_AT_ONCE):
                    if not stop.is_set():
                        _take(commands, scanner, request_id)
            except StoreError:
                stop.wait(0.5)


def _take(commands: Commands, scanner: Scanner, request_id: str) -> None:
    lease = scans.lease_on(commands.store, request_id)
    with lease.kept() as held:
        if not held:
            return
        try:
            for case in read_cases(commands.store, [request_id]):
                if awaits_scan(case, commands.setup):
                    commands.apply(case.id, _scan(commands, scanner, case))
            scans.settle(commands.store, request_id)
        except Exception as error:
            # The disk or the bucket may be back soon, and the other pictures need not wait for this one.
            log.warning("The screenshot's scan will be tried again: %s", error, extra={"request": request_id})
            lease.rest = 10


def _scan(commands: Commands, scanner: Scanner, case: Case) -> Scanned:
    png = commands.store.screenshots.get(case.screenshot.digest) if case.screenshot else None
    if png is None:
        return Scanned(error="the screenshot is no longer kept")
    try:
        picture, covered = scanner.scan(png, case.request, commands.setup.config.redaction)
    except ScanFailed as error:
        log.error("The screenshot could not be scanned: %s", error, extra={"request": case.id})
        return Scanned(error=str(error))
    return Scanned(commands.store.screenshots.put(picture), covered)

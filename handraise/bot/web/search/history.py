"""Searches closed requests, in Redis and in the archive alike.

The first search copies their words into a file. After that the file follows the record, which names every
request that changes. So a decision never pays for it, and any number of hosts can each keep their own.
"""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from handraise.bot.audit.hash_chain import chain_events
from handraise.bot.audit.lines import Entry, parse, segment_name
from handraise.bot.directory.setup import Setup
from handraise.bot.web.search.terms import Term, tokens_of
from handraise.bot.web.search.words import findable, named
from handraise.engine.approvers.eligibility import seers
from handraise.model.case import Case
from handraise.model.event import read_event
from handraise.privacy.cases import masked
from handraise.store.audit.record import read_head, read_unsealed
from handraise.store.requests.closed import closing_key
from handraise.store.requests.lookup import all_cases, stored_case
from handraise.store.requests.search_index import Progress, Row, SearchFile, Wanted
from handraise.store.store import Store
from handraise.util import exact_json

_WAIT_SECONDS = 3.0
_BATCH = 200
_REST_SECONDS = 0.02  # between batches, for the requests that this process serves
_CLOCKS_DIFFER = 3600

log = logging.getLogger("handraise.search")


class History:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._starting = threading.Lock()
        self._reader: threading.Thread | None = None
        self._failure: Exception | None = None

    def find(
        self, setup: Setup, now: float, terms: list[Term], *, agent: str, risk: str, seer: str
    ) -> tuple[list[str], bool]:
        """Their closing keys, oldest first, and whether every closed request was searched."""
        file = SearchFile(setup.data_dir)
        chain_events(self._store, now)
        with self._starting:
            is_new = self._reader is None or not self._reader.is_alive()
            if is_new:
                self._failure = None
                self._reader = threading.Thread(target=self._read, args=(file, setup), daemon=True)
                self._reader.start()
            reader = self._reader
        assert reader is not None
        reader.join(_WAIT_SECONDS if is_new else _WAIT_SECONDS / 10)
        is_all = not reader.is_alive()
        if self._failure is not None:
            raise self._failure
        people = file.people()
        wanted = [Wanted(each.runs, each.ids, named(each, people, setup)) for each in terms]
        return file.find(wanted, agent=agent, risk=risk, seer=seer), is_all

    def _read(self, file: SearchFile, setup: Setup) -> None:
        try:
            self._follow_record(file, setup, self._fill(file, setup))
        except Exception as error:
            log.warning("Closed requests could not be read for a search: %r", error)
            self._failure = error

    def _fill(self, file: SearchFile, setup: Setup) -> Progress:
        # Labels and units are among the words.
        edition = exact_json.digest(setup.config.model_dump(mode="json", include={"actions"}))
        progress, head = file.progress(), read_head(self._store)
        # A record that is shorter than it was has been restored from a backup.
        if progress is None or progress.edition != edition or progress.seq > head.seq:
            progress = Progress(edition=edition, segment=head.segment, seq=head.seq, filling_since=0)
            file.write([], progress, afresh=True)
        if progress.filling_since is not None:
            cases = all_cases(self._store, progress.filling_since or None)
            while batch := list(islice(cases, _BATCH)):
                progress = replace(progress, filling_since=batch[-1].created_at - _CLOCKS_DIFFER)
                file.write(list(_rows(batch, setup)), progress)
                time.sleep(_REST_SECONDS)
            progress = replace(progress, filling_since=None)
            file.write([], progress)
        return progress

    def _follow_record(self, file: SearchFile, setup: Setup, progress: Progress) -> None:
        store = self._store
        last = read_head(store).seq
        while progress.seq < last:
            head, segment = read_head(store), progress.segment
            if head.segment > segment:
                segment += 1
                lines = (store.files.get(segment_name(segment)) or b"").splitlines()
                seq = progress.seq
            else:
                later, lines = read_unsealed(store, progress.seq - head.seq, head.seq - progress.seq)
                if later != head:
                    continue
                seq = head.seq
            entries = [
                each for each in map(parse, lines) if isinstance(each, Entry) and each.seq > progress.seq
            ]
            ids = {event.request for each in entries if (event := read_event(each.event)) and event.request}
            cases = filter(None, (stored_case(store, each) for each in ids))
            progress = replace(progress, segment=segment, seq=max([seq, *(each.seq for each in entries)]))
            file.write(list(_rows(cases, setup)), progress)


def _rows(cases: Iterable[Case], setup: Setup) -> Iterator[Row]:
    for case in cases:
        if case.decision is not None:
            text, ids, people = findable(masked(case), setup)
            key, risk = closing_key(case.decision.at, case.id), case.request.risk
            yield Row(case.id, case.version, key, case.agent, risk, seers(case), people, ids, tokens_of(text))

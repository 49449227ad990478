"""Checks a record line by line. It goes on after a fault, so that one cannot hide a later one."""

from collections.abc import Collection
from dataclasses import dataclass, field

from handraise.bot.audit.lines import Entry, Seal, Signed, link, parse
from handraise.model.event import Event, read_event
from handraise.store.audit.record import FORMAT, START
from handraise.store.requests.cases import NewerFormat

_FAULTS_KEPT = 20


@dataclass(frozen=True)
class Fault:
    entry: int
    problem: str


@dataclass
class Report:
    entries: int = 0
    sealed: int = 0  # the last entry under a segment's seal
    segments: int = 0
    head: str = ""  # "seq:hash" of the last entry, for a later `expect`
    closed_at: float | None = None
    screenshots: int | None = None  # how many were checked; None where there were none to look at
    screenshots_expired: int = 0
    requests: int | None = None
    requests_absent: int = 0
    signatures: int = 0  # yeses that a passkey signed
    rewinds: int = 0  # how often Redis was found to have gone back in time
    fault_count: int = 0
    faults: list[Fault] = field(default_factory=list)  # the earliest few

    @property
    def ok(self) -> bool:
        return not self.faults

    def fault(self, entry: int, problem: str) -> None:
        self.fault_count += 1
        self.faults = sorted([*self.faults, Fault(entry, problem)], key=lambda each: each.entry)[
            :_FAULTS_KEPT
        ]


@dataclass
class _Reign:
    """Consecutive seals by one key."""

    key: str
    first_entry: int
    former: set[str]


class Checker:
    def __init__(self, keys: Collection[str], expect: str | None = None) -> None:
        self.report = Report()
        self._keys = keys
        self._expect = expect
        self._seq, self._hash = 0, START
        self._reigns: list[_Reign] = []

    def read(self, line: bytes) -> tuple[int, Event] | None:
        """The line's entry number and event, if it has one."""
        found = parse(line)
        if self.report.closed_at is not None:
            self.report.fault(self._seq + 1, "a line was added after the closing line")
        elif isinstance(found, Entry):
            return self._entry(found)
        elif isinstance(found, Signed):
            self._seal(found)
        else:
            self.report.fault(self._seq + 1, "the line here is neither an entry nor a seal")
        return None

    def finish(self) -> Report:
        report = self.report
        report.head = f"{self._seq}:{self._hash}"
        if report.closed_at is None:
            report.fault(self._seq + 1, "the record is cut off here: it has no closing line")
        if self._expect is not None:
            report.fault(
                int(self._expect.partition(":")[0]),
                "the record does not hold the expected head: it was rolled back or rewritten since",
            )
        # Backwards, so that a key which was retired, and perhaps stolen, cannot sign anything new.
        trusted = set(self._keys)
        for reign in reversed(self._reigns):
            if reign.key in trusted:
                trusted |= reign.former
            else:
                report.fault(
                    reign.first_entry,
                    f"from here it is signed by {reign.key}, which was not given and which no later seal"
                    " vouches for. If that key was yours, add it with --key",
                )
        return report

    def _entry(self, entry: Entry) -> tuple[int, Event] | None:
        report, wanted = self.report, self._seq + 1
        if entry.seq > wanted:
            report.fault(wanted, f"{_span(wanted, entry.seq - 1)} deleted or moved; {entry.seq} comes next")
        elif entry.seq < wanted:
            report.fault(entry.seq, f"it comes after entry {self._seq}: something was inserted or moved")
        elif link(entry.seq, self._hash, entry.event).hash != entry.hash:
            report.fault(
                wanted, "its hash does not follow from its text and the entry before: one was altered"
            )
        report.entries += 1
        self._seq, self._hash = entry.seq, entry.hash
        if self._expect == f"{entry.seq}:{entry.hash}":
            self._expect = None
        if (event := read_event(entry.event)) is None:
            report.fault(entry.seq, "this is not an event that Handraise wrote")
            return None
        return entry.seq, event

    def _seal(self, signed: Signed) -> None:
        report, seal = self.report, signed.seal
        name, first = "the closing line" if seal.closing else f"segment {seal.segment}", report.sealed + 1
        if not signed.holds():
            report.fault(first, f"the signature of {name}, which starts here, is false")
        elif seal.format > FORMAT:
            raise NewerFormat(f"The record has format {seal.format}, newer than {FORMAT}. Upgrade Handraise.")
        elif self._reigns and self._reigns[-1].key == seal.key:
            self._reigns[-1].former.update(seal.former)
        else:
            self._reigns.append(_Reign(seal.key, first, set(seal.former)))
        self._compare(seal, name, first)
        if seal.closing:
            report.closed_at = seal.at
        else:
            report.segments, report.sealed = seal.segment, seal.seq
            self._seq, self._hash = seal.seq, seal.hash

    def _compare(self, seal: Seal, name: str, first: int) -> None:
        report = self.report
        if seal.closing and seal.segment < report.segments:
            report.fault(
                seal.seq + 1,
                "the archive goes on past the end that Redis has. If Redis was restored from a backup,"
                " run `handraise audit seal` to join them",
            )
            return
        if seal.seq > self._seq:
            report.fault(self._seq + 1, f"{_span(self._seq + 1, seal.seq)} cut off: {name} vouches for more")
        elif seal.seq < self._seq:
            report.fault(seal.seq + 1, f"it was added: {name} ends at entry {seal.seq}")
        elif seal.hash != self._hash:
            report.fault(first, f"an entry from here to {seal.seq} was rewritten: {name} signs another hash")
        if seal.segment != report.segments + (not seal.closing):
            report.fault(first, f"segment {report.segments + 1} is missing or out of place")


def _span(first: int, last: int) -> str:
    return "it was" if first == last else f"entries {first} to {last} were"

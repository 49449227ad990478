"""Checks each passkey's signature against the record alone: its key, what it signed, and what was done."""

import msgspec

from handraise.bot.audit.checking import Report
from handraise.bot.audit.ledger import Ledger
from handraise.bot.passkeys.assertions import Assertion, NotVerified, verify
from handraise.engine.actions.signing import line_for
from handraise.model.event import Event


class Signatures:
    def __init__(self, report: Report, ledger: Ledger) -> None:
        self._report = report
        self._added: dict[tuple[str, str], str] = {}
        self._confirmed: dict[tuple[str, str], str] = {}
        self._unused = ledger.marks("signed")  # each leaves with the one yes that it is for

    def see(self, seq: int, event: Event) -> None:
        detail = event.detail
        if event.type == "asserted":
            self._check(seq, event)
        elif event.type == "signed":
            line = line_for(event.request or "", event.revision, event.args_digest)
            if self._unused.remove(f"{detail.get('challenge')} {event.by} {line}"):
                self._report.signatures += 1
            else:
                self._report.fault(
                    seq, f"no passkey of {event.by} signed {event.request} with these arguments"
                )
        elif event.type.startswith("passkey_"):
            name = str(detail.get("person")), str(detail.get("passkey"))
            if event.type == "passkey_added":
                self._added[name] = str(detail.get("public_key"))
            elif event.type == "passkey_confirmed" and name in self._added:
                self._confirmed[name] = self._added.pop(name)
            elif event.type == "passkey_removed":
                self._added.pop(name, None)
                self._confirmed.pop(name, None)

    def _check(self, seq: int, event: Event) -> None:
        person = event.by or ""
        try:
            assertion = msgspec.convert(event.detail, Assertion)
            if (public_key := self._confirmed.get((person, assertion.passkey))) is None:
                raise NotVerified("no such passkey of theirs is confirmed on the record")
            verify(assertion, person, public_key)
        except (NotVerified, msgspec.ValidationError) as error:
            self._report.fault(seq, f"the signature of {person} is false: {error}")
            return
        challenge = assertion.challenge(person)
        for line in assertion.lines:
            # An answer's line goes on with the digest of what was chosen or filled in.
            self._unused.add(" ".join([challenge, person, *line.split(" ")[:3]]), seq)

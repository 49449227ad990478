"""From a machine's wish to its token, by way of a person's Confirm (RFC 8628)."""

import hashlib
import hmac
import re
import secrets
import unicodedata

from msgspec.structs import replace

from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Setup
from handraise.model.event import Event
from handraise.routing.people.enrollment import TOKEN_PREFIX, Enrollment, EnrollmentSettings
from handraise.store import enrollments
from handraise.store.coordination.rate_limit import within_limit
from handraise.store.enrollments import Pending
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import write_events
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem

CODE_SECONDS, POLL_SECONDS = 600, 2
MOST_PER_PERSON = 50

# No vowels, so that no code spells a word; and nothing that looks like a digit.
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
_STARTS_PER_ADDRESS, _STARTS_IN_ALL, _WRONG_CODES = 100, 5000, 10  # in CODE_SECONDS
_MACHINE_LENGTH = 32


def settings_of(setup: Setup) -> EnrollmentSettings:
    if setup.config.enrollment is None:
        detail = Phrase("Enrolment is off. An admin can turn it on with `enrollment:` in the config.")
        raise Problem(404, "enrollment_off", detail)
    return setup.config.enrollment


def written(code: str) -> str:
    return f"{code[:4]}-{code[4:]}"


def read_code(typed: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", typed[:64])).upper()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def start(commands: Commands, machine: str, address: str) -> tuple[str, str]:
    """The device code, which the machine keeps, and the code that its person sees."""
    store, now = commands.store, commands.clock()
    settings_of(commands.setup)
    name = re.sub(r"[^\w.]+", "-", unicodedata.normalize("NFKC", machine).lower()).strip("-._")
    if not name:
        raise Problem(400, "invalid_request", "Give `machine`, a name of letters and digits such as laptop.")
    limits = (f"enroll:{address}", _STARTS_PER_ADDRESS), ("enroll", _STARTS_IN_ALL)
    if not all(within_limit(store, key, most, CODE_SECONDS, now) for key, most in limits):
        raise Problem(429, "too_many_tries", "Too many enrolments were started. Wait ten minutes.")

    def work(transaction: Transaction) -> tuple[str, str]:
        code = ""
        while not code or enrollments.load_pending(transaction, code):
            code = "".join(secrets.choice(_LETTERS) for _ in range(8))
        device_code = f"{code}.{secrets.token_urlsafe(32)}"
        pending = Pending(_digest(device_code), name[:_MACHINE_LENGTH], address, now + CODE_SECONDS)
        enrollments.write_pending(transaction, code, pending, now)
        return device_code, code

    return store.transact(work)


def waiting(commands: Commands, person: str, code: str) -> Pending:
    """What this person would confirm. Raises a Problem if they cannot."""
    setup, now = commands.setup, commands.clock()
    _require_role(setup, person, now)
    guesses = f"enroll-codes:{person}"
    pending = enrollments.load_pending(commands.store.reading(), code)
    is_open = pending is not None and pending.person is None and now < pending.expires_at
    # Only a wrong code counts. Once they are used up a right one fails too, or the limit would stop no guess.
    if not within_limit(commands.store, guesses, _WRONG_CODES, CODE_SECONDS, now, count=int(not is_open)):
        raise Problem(429, "too_many_tries", Phrase("Too many tries. Wait ten minutes."))
    if pending is None or not is_open:
        raise _unknown_code()
    _require_room(setup, person, pending.machine)
    return pending


def _unknown_code() -> Problem:
    detail = Phrase("This code is unknown, used or expired. Check it, or run the command again.")
    return Problem(404, "unknown_code", detail)


def _require_role(setup: Setup, person: str, now: float) -> None:
    roles = ", ".join(settings_of(setup).roles)
    if person not in setup.may_enroll(now):
        raise Problem(403, "forbidden", Phrase("Enrolling an agent takes a role: {roles}.", roles=roles))


def _require_room(setup: Setup, person: str, machine: str) -> None:
    if (agent := f"{person}@{machine}") in setup.config.agents:
        detail = Phrase("The config has an agent named {agent}. Enrol with another --name.", agent=agent)
        raise Problem(409, "name_taken", detail)
    if sum(each.person == person for each in setup.router.roster.enrollments) >= MOST_PER_PERSON:
        detail = Phrase("You may have {count} tokens. Revoke one first.", count=MOST_PER_PERSON)
        raise Problem(409, "too_many_tokens", detail)


def answer(commands: Commands, person: str, code: str, *, confirms: bool) -> Pending:
    pending, now = waiting(commands, person, code), commands.clock()

    def work(transaction: Transaction) -> None:
        if enrollments.load_pending(transaction, code) != pending:
            raise _unknown_code()
        answered = replace(pending, person=person, is_confirmed=confirms)
        enrollments.write_pending(transaction, code, answered, now)

    commands.store.transact(work)
    if not confirms:
        detail = {"machine": pending.machine, "address": pending.address}
        commands.record("refused", person, "web", None, command="Enroll", reason="declined", **detail)
    return pending


def collect(commands: Commands, device_code: str) -> tuple[str, Enrollment]:
    """The token, once. A Problem's code is the RFC's."""
    setup, now, code = commands.setup, commands.clock(), device_code.partition(".")[0]
    lasts, token = settings_of(setup).lasts, TOKEN_PREFIX + secrets.token_hex(24)

    def work(transaction: Transaction) -> Enrollment | None:
        pending = enrollments.load_pending(transaction, code)
        if pending is None or now >= pending.expires_at:
            raise Problem(400, "expired_token", "The code has expired, or was used. Start again.")
        if not hmac.compare_digest(pending.digest, _digest(device_code)):
            raise Problem(400, "invalid_grant", "This device code is unknown.")
        if (person := pending.person) is None:
            return None
        if not pending.is_confirmed or person not in setup.may_enroll(now):
            raise Problem(400, "access_denied", "The enrolment was declined.")
        made = Enrollment(
            f"enr_{secrets.token_hex(6)}", _digest(token), person, pending.machine, now, now + lasts
        )
        enrollments.drop_pending(transaction, code)
        enrollments.write_enrollment(transaction, made)
        detail = {"enrollment": made.id, "until": made.expires_at, "address": pending.address}
        event = Event(type="enrolled", at=now, agent=made.agent, by=person, via="web", detail=detail)
        write_events(transaction, [event], setup.digest)
        return made

    if (made := commands.store.transact(work)) is None:
        if within_limit(commands.store, f"enroll-polls:{code}", 10, 5 * POLL_SECONDS, now):
            raise Problem(400, "authorization_pending", "Nobody has confirmed it yet.")
        raise Problem(400, "slow_down", "Ask less often.")
    commands.current.look_at_roster()
    return token, made

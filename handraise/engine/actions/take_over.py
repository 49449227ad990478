"""Who has an agent's screen. Handing it back is an answer like any other, so `decide` judges that."""

import re

from msgspec.structs import replace

from handraise.engine.actions import decide, judge
from handraise.engine.actions.checks import require_approver, require_open
from handraise.engine.approvers.eligibility import eligible
from handraise.engine.change import Change
from handraise.engine.policy import Policy
from handraise.model.case import Case, SharedScreen
from handraise.model.commands import Actor, Answer, Decide, ShareScreen, TakeOver
from handraise.model.kinds import kind_of
from handraise.model.validation import check_name
from handraise.util import limits
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid


def lapse(case: Case, policy: Policy, now: float, *, stopped: bool) -> str | None:
    """Why whoever has the screen may have it no longer, if so."""
    if case.screen is None or case.screen.holder is None:
        return None
    if case.grace or case.status == "answered":
        return "handed_back"
    if not case.is_open:
        return "closed"
    if stopped:
        return "stopped"
    if now >= case.screen.idle_at:
        return "idle"
    return None if case.screen.holder in eligible(case, policy, now) else "not_eligible"


def follow(change: Change) -> None:
    if reason := lapse(change.case, change.policy, change.now, stopped=change.stopped):
        _end(change, reason)


def apply(change: Change, command: TakeOver) -> None:
    actor, case = command.actor, change.case
    screen = _screen(case)
    require_approver(change, actor)
    if command.step == "take":
        _take(change, actor, screen)
    elif screen.holder != actor.person:
        raise Problem(409, "not_taken", Phrase("You no longer have this screen."))
    elif command.step == "keep":
        change.set(screen=replace(screen, idle_at=change.now + limits.TAKE_OVER_IDLE_SECONDS))
    elif command.step == "leave":
        _end(change, "left")
    else:
        decide.decide(change, Decide(actor, Answer("answer", case.revision), saw_whole=True))
        if change.refusal is None:
            _end(change, "reached")


def _take(change: Change, actor: Actor, screen: SharedScreen) -> None:
    if not actor.signed_in:
        raise Problem(403, "sign_in", Phrase("A link is not enough for this. Sign in."))
    if change.stopped:
        raise Problem(409, "stopped", Phrase("An admin has stopped this agent, so its screen is closed."))
    if change.case.grace:
        raise Problem(409, "counted", Phrase("The screen has been handed back."))
    if screen.holder not in (None, actor.person):
        who = change.policy.display_name(screen.holder)
        raise Problem(409, "taken", Phrase("{who} has the screen.", who=who))
    decide.route_again(change, edited=False)
    if found := judge.objection(change.case, [actor.person], change.policy, change.now):
        # Not raised, which would also undo the asking of a new rule's people.
        change.refuse(Problem(403, "not_eligible", found.reason), actor, "TakeOver")
        return
    idle_at = change.now + limits.TAKE_OVER_IDLE_SECONDS
    change.set(screen=replace(screen, holder=actor.person, idle_at=idle_at, was_taken=True))
    if screen.holder is None:
        change.record("taken_over", actor.person, actor.via)


def _end(change: Change, reason: str) -> None:
    screen = _screen(change.case)
    change.set(screen=replace(screen, holder=None))
    change.record("take_over_ended", screen.holder, reason=reason)


def share(change: Change, command: ShareScreen) -> None:
    screen = _screen(change.case)
    if command.key:
        require_open(change.case, change.policy)
        if not re.fullmatch("[0-9a-f]{64}", command.key):
            raise invalid("key must be a SHA-256, as 64 digits of lower-case hex.")
        screen = replace(screen, key=command.key)
    if (command.hosts or command.picture) and not screen.was_taken:
        raise Problem(409, "not_taken", "Nobody has taken this screen over, so there is nothing to report.")
    hosts = [each for each in dict.fromkeys(command.hosts) if each not in screen.hosts]
    if len(hosts) + len(screen.hosts) > limits.TAKE_OVER_HOSTS:
        raise invalid(f"A take-over may name {limits.TAKE_OVER_HOSTS} hosts.")
    for host in hosts:
        check_name("A host", host)
    if hosts:
        screen = replace(screen, hosts=[*screen.hosts, *hosts])
        change.record("visited", screen.holder, hosts=hosts)
    if command.picture and screen.after is None:
        screen = replace(screen, after=command.picture)
        change.record("screen_after", picture=command.picture)
    change.set(screen=screen)


def _screen(case: Case) -> SharedScreen:
    if not kind_of(case.request).is_live:
        raise Problem(409, "no_screen", Phrase("This request offers no screen to take over."))
    return case.screen or SharedScreen()

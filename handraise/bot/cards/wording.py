"""The sentences of a card that say where a case stands."""

from collections.abc import Sequence

from handraise.bot.cards import stages
from handraise.bot.cards.audience import Audience
from handraise.bot.cards.times import ClockTime
from handraise.bot.commands.learned import outdated_rule
from handraise.bot.directory.setup import Setup
from handraise.engine import grant_wording
from handraise.engine.actions.checks import decision_phrase
from handraise.engine.actions.grant import usual_length
from handraise.engine.actions.revoke import may_have_acted
from handraise.engine.actions.signing import needs_passkey
from handraise.engine.actions.void import yes_sayers
from handraise.engine.approvers.eligibility import progress, waiting_for
from handraise.engine.rule import Rule
from handraise.model.case import Case, Claim, Status, Voided
from handraise.model.form import can_be_typed, form_fields
from handraise.model.kinds import kind_of
from handraise.model.request import Risk, Trigger, options_of
from handraise.privacy.invisible import one_line
from handraise.privacy.shown import value_text
from handraise.util.durations import duration
from handraise.util.i18n import Phrase
from handraise.util.text import shorten

RISKS: dict[Risk, Phrase] = {
    "low": Phrase("Low risk"),
    "medium": Phrase("Medium risk"),
    "high": Phrase("High risk"),
    "critical": Phrase("Critical risk"),
}
TRIGGERS: dict[Trigger, Phrase] = {
    "low_confidence": Phrase("Unsure"),
    "ambiguous": Phrase("Ambiguous"),
    "exception": Phrase("Unexpected"),
    "verification": Phrase("Please verify"),
    "branch": Phrase("Which way?"),
}
STATUSES: dict[Status, Phrase] = {
    "pending": Phrase("Waiting"),
    "paused": Phrase("Paused"),
    "approved": Phrase("Approved"),
    "rejected": Phrase("Rejected"),
    "answered": Phrase("Answered"),
    "skipped": Phrase("Skipped"),
    "expired": Phrase("Expired"),
    "cancelled": Phrase("Cancelled"),
    "noted": Phrase("Noted"),
    "abstained": Phrase("Abstained"),
    "returned": Phrase("Sent back"),
}
_MOST_NAMES = 8


def status_of(case: Case) -> Phrase:
    """One or two words for where a case stands, which its status alone may no longer say."""
    if case.undo is not None:
        if undo_failed(case):
            return Phrase("Undo failed")
        claim = case.claims.get("undo")
        return Phrase("Undone") if claim and claim.result else Phrase("Undo asked")
    if case.decision is not None and case.decision.withdrawn:
        return Phrase("Taken back") if case.decision.revocation else Phrase("Withdrawn")
    if case.grace is not None:
        return Phrase("About to go ahead")
    return Phrase("Held back") if case.withheld and not case.own_rule else STATUSES[case.status]


def undo_failed(case: Case) -> bool:
    claim = case.claims.get("undo")
    return bool(claim and claim.result and not claim.result.ok)


def is_taken_back(case: Case) -> bool:
    return case.undo is not None or bool(case.decision and case.decision.withdrawn)


def last_news(case: Case) -> float:
    """When a case came to stand as it does."""
    latest = case.regret or case.decision
    return latest.at if latest else case.created_at


def names(people: Sequence[str], setup: Setup, audience: Audience) -> str:
    shown = ", ".join(map(setup.router.display_name, people[:_MOST_NAMES]))
    more = len(people) - _MOST_NAMES
    return audience.say("{names} and {count} more", names=shown, count=more) if more > 0 else shown


def clock_time(seconds: float, setup: Setup) -> Phrase:
    return ClockTime(seconds, setup)


def deadline(case: Case, setup: Setup, audience: Audience) -> str:
    at = case.timeout_at or case.expires_at
    return (
        audience.say("Answer by {time}", time=clock_time(at, setup))
        if at and case.is_open and not case.grace
        else ""
    )


def can_decide(people: Sequence[str], setup: Setup, audience: Audience) -> str:
    return audience.say("Can decide: {who}", who=names(people, setup, audience))


def subtitle(case: Case, audience: Audience) -> str:
    request = case.request
    parts = [RISKS[request.risk].text(audience.locale), case.agent, shorten(one_line(request.action), 60)]
    if request.trigger:
        parts.append(TRIGGERS[request.trigger].text(audience.locale))
    if request.confidence is not None:
        # Rounded down, so that 99.6% never reads as certain.
        parts.append(audience.say("{percent}% sure", percent=int(round(request.confidence * 100, 6))))
    return " · ".join(parts)


def banner(case: Case, setup: Setup, audience: Audience) -> str:
    say, decision = audience.say, case.decision
    editors = names(case.editors, setup, audience)
    rule = outdated_rule(case, setup)
    outdated = (
        say("It has no effect, since the config has changed for the rule {rule}", rule=rule) if rule else ""
    )
    if case.grace is not None:
        return say(
            "{outcome}. It goes to the agent at {time}, unless it is taken back",
            outcome=decision_phrase(case.grace.decision, setup.router),
            time=ClockTime(case.grace.until, setup, with_seconds=True),
        )
    if decision is None:
        parts = [
            *stages.headlines(case, setup.router, audience),
            _take_over(case, setup, audience),
            outdated,
            say("An admin has stopped this agent, so a yes is held back") if case.stopped else "",
            say("Nobody could be reached to decide this") if case.stranded and not audience.is_late else "",
            say("Timed out; the agent is paused until someone answers") if case.status == "paused" else "",
            say("Changed by {who}; the values below are the new ones", who=editors) if editors else "",
            _voided(case, setup, audience),
            say("A revised proposal") if case.request.revises else "",
        ]
        return " · ".join(filter(None, parts))
    parts = [decision_phrase(decision, setup.router).text(audience.locale)]
    if decision.choice is not None:
        label = next(
            (each.label for each in options_of(case.request) if each.id == decision.choice), decision.choice
        )
        parts.append(shorten(value_text(label), 120))
    if case.live_grant is not None:
        parts.append(say("with a grant"))
    if editors and case.status == "approved":
        parts.append(say("with changes"))
    if decision.stopped_task and case.status != "cancelled":
        parts.append(say("task stopped"))
    if outdated and case.status == "approved":
        parts.append(outdated)
    if may_have_acted(case):
        parts.append(say("the agent already had the yes, and may have acted"))
    if case.withheld and not case.own_rule:
        parts.append(say("held back by the stop switch"))
    if case.redemption is not None:
        parts.append(say("redeemed by {service}", service=case.redemption.service))
    if tried := case.mismatch:
        parts.append(
            say(
                "⚠ {service} refused attempts to use this for something else: {count}. The latest: {tried}",
                service=tried.service,
                count=tried.count,
                tried=tried.tried,
            )
        )
    if claim := case.claims.get("act"):
        parts.append(_result(claim, audience, say("done")))
    if case.undo is not None:
        parts.append(say("{who} asked to undo it", who=setup.router.display_name(case.undo.by)))
    if claim := case.claims.get("undo"):
        parts.append(_result(claim, audience, say("undone")))
    return " · ".join(parts)


def _take_over(case: Case, setup: Setup, audience: Audience) -> str:
    if case.holder:
        return audience.say("{who} has taken over the screen", who=setup.router.display_name(case.holder))
    return audience.say("The agent needs someone to take over its screen") * kind_of(case.request).is_live


def _voided(case: Case, setup: Setup, audience: Audience) -> str:
    people = list(dict.fromkeys(each.person for each in case.voided if each.person not in yes_sayers(case)))
    who = names(people, setup, audience)
    return audience.say("The earlier yes of {who} no longer counts", who=who) if people else ""


def voided_message(voided: Voided, case: Case, setup: Setup, audience: Audience) -> str:
    """For the person whose yes it was."""
    who, say = setup.router.display_name(voided.by), audience.say
    if voided.reason == "edited":
        cause = say("{who} changed the values after you approved.", who=who)
    elif case.is_open:
        cause = say("{who} took back an approval, and yours went with it.", who=who)
    else:
        cause = say("{who} took the approval back.", who=who)
    return "\n".join([cause, say("The request is still open. Look at it again.")]) if case.is_open else cause


def grant_lines(case: Case, offer: Rule | None, setup: Setup, audience: Audience) -> list[str]:
    """What the grant that is on offer under that rule, or was given, covers."""
    say, grant, router = audience.say, case.grant, setup.router
    if offer is not None and offer.grants is not None:
        length = duration(usual_length(offer))
        what = grant_wording.covers(case, offer.grants.same, router)
        return [say("“Approve for {length}” also approves {what}.", length=length, what=what)]
    if grant is None:
        return []
    if grant.end is not None:
        return [grant_wording.ending(grant.end, router).text(audience.locale)]
    what = grant_wording.covers(case, grant.same, router)
    if grant.until is None:
        length = duration(grant.seconds)
        return [say("For {length} from then, it also approves {what}.", length=length, what=what)]
    lines = [say("Until {time}, this also approves {what}.", time=clock_time(grant.until, setup), what=what)]
    return [*lines, _typed_hint(case, audience, "end_grant")] if audience.interactive else lines


def _result(claim: Claim, audience: Audience, success: str) -> str:
    if claim.result is None:
        return audience.say("started, outcome unknown")
    if claim.result.ok:
        return success
    return audience.say("failed: {cause}", cause=shorten(one_line(claim.result.detail), 200))


def footer(case: Case, setup: Setup, audience: Audience, now: float, *, whole: bool) -> list[str]:
    say = audience.say
    lines = [line] if (line := stages.chain_line(case, setup.router, now)) else []
    if case.decision is not None:
        until = (
            [say("Can be undone until {time}", time=clock_time(case.undo_until, setup))]
            if case.undo_until
            else []
        )
        if case.valid_until and "act" not in case.claims and not case.redemption and not is_taken_back(case):
            time = clock_time(case.valid_until, setup)
            is_valid = now <= case.valid_until
            until.append(
                say("Valid until {time}", time=time) if is_valid else say("Lapsed at {time}", time=time)
            )
        # A mail's link is personal, so only the id can be passed on.
        reference = [] if audience.interactive else [case.id]
        return [
            *lines,
            " · ".join([clock_time(last_news(case), setup).text(audience.locale), *until, *reference]),
        ]
    if case.grace is not None:
        return [*lines, _typed_hint(case, audience, "take_back")] if audience.interactive else lines
    if (people := waiting_for(case, setup.router, now)) and people != [audience.person]:
        lines.append(can_decide(people, setup, audience))
    lines += stages.stand_ins(case, setup.router, audience, now)
    quorums = progress(case, setup.router, now)
    for rule, counted in quorums if kind_of(case.request).permits else []:
        if rule.needed > 1 or len(quorums) > 1:
            line = say("Approvals: {count} of {needed}", count=len(counted), needed=rule.needed)
            roles = (
                ", ".join(f"{role} × {n}" for role, n in rule.approvals.items())
                if isinstance(rule.approvals, dict)
                else ""
            )
            lines.append(" · ".join(filter(None, (line, roles, names(counted, setup, audience)))))
    if needs_passkey(case, setup.router):
        return [*lines, say("A yes needs your passkey, on the page. A no needs nothing.")]
    return (
        [*lines, _typed_hint(case, audience, *_typed_answers(case, whole))] if audience.interactive else lines
    )


def _typed_answers(case: Case, whole: bool) -> list[str]:
    kind, words = kind_of(case.request), []
    if not whole:
        words.append("review")
    elif kind.permits:
        words.append("approve")
    elif kind.has_options or (kind.has_form and can_be_typed(form_fields(case.request.form))):
        words.append("answer")
    return [*words, "reject", *(["ask"] if case.request.on_question else [])]


def _typed_hint(case: Case, audience: Audience, *verbs: str) -> str:
    """In a group, the bare words would not reach the bot."""
    say, code = audience.say, case.code
    if audience.person is None and audience.commands:
        commands = (f"/{each} {code}{' …' if each in ('answer', 'ask') else ''}" for each in verbs)
        return say("Or type: {words}", words=", ".join(commands))
    spelled = {
        "review": say("review {code}", code=code),
        "approve": say("approve {code}", code=code),
        "answer": say("answer {code} …", code=code),
        "reject": say("reject {code}", code=code),
        "ask": say("ask {code} …", code=code),
        "take_back": say("take back {code}", code=code),
        "end_grant": say("end grant {code}", code=code),
    }
    words = " / ".join(spelled[each] for each in verbs)
    return (
        say("Or type: {words}", words=words) if audience.person else say("Or @ the bot: {words}", words=words)
    )

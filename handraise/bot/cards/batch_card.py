"""Draws one card for several requests."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from handraise.bot.cards import wording
from handraise.bot.cards.audience import Audience
from handraise.bot.cards.button_payload import ButtonPayload
from handraise.bot.cards.discussion import discussion
from handraise.bot.cards.drawing import arguments
from handraise.bot.cards.facts import formats_of, is_whole, size_of
from handraise.bot.cards.times import moments_in
from handraise.bot.directory.setup import Setup
from handraise.connectors.card import Button, Card, Choice, Fact, Form, Input
from handraise.engine.actions.checks import decision_phrase
from handraise.engine.actions.signing import needs_passkey
from handraise.engine.approvers.eligibility import rules_of, waiting_for
from handraise.model.case import Case
from handraise.privacy.cases import masked
from handraise.privacy.invisible import one_line
from handraise.privacy.masking import without_personal
from handraise.privacy.shown import Line
from handraise.store.delivery.batches import Batch, Listed, Listing
from handraise.util.text import shorten

MOST_ITEMS = 40
_LINE_BYTES = 400
_RUN_BYTES = 150
_SUMMARY_LINES = 8


def _title(case: Case, audience: Audience) -> str:
    title = one_line(case.request.title)
    return title if audience.person else str(without_personal(title))


def _went_well(case: Case) -> bool:
    results = [claim.result for claim in case.claims.values()]
    is_yes = case.status == "approved" and not wording.is_taken_back(case)
    return is_yes and all(result is None or result.ok for result in results)


def item_line(
    case: Case, number: int, setup: Setup, audience: Audience, most: int = _LINE_BYTES
) -> tuple[Fact, bool]:
    """One request in at most `most` bytes, and whether that shows the whole of it."""
    case = masked(case)
    title, facts = _title(case, audience), arguments(case, setup, audience)
    values = "; ".join(f"{f.label}: {f'{f.before} → ' if f.before else ''}{f.value}" for f in facts)
    text = " · ".join(filter(None, (title, values)))
    text, has_diff = text.replace("\n", " ⏎ "), "\n" in text
    if case.decision is not None:
        ending = without_personal(wording.banner(case, setup, audience))
        return Fact(f"{number}.", shorten(f"{ending} · {text}", most)), False
    drawn: list[Fact | Line] = (
        [Line("", title), *facts] if shorten(text, most) == text and not has_diff else []
    )
    if needs_passkey(case, setup.router):
        return Fact(
            f"{number}. {case.code}", shorten(f"{audience.say('Needs a passkey')} · {text}", most)
        ), False
    # Only a plan puts a critical request on a shared card, and no press there may sweep it up.
    if case.request.risk != "critical" and is_whole(case, formats_of(setup, case), audience.locale, drawn):
        return Fact(f"{number}. {case.code}", text), True
    mark = audience.say("Needs Review")
    return Fact(f"{number}. {case.code}", shorten(f"{mark} · {text}", most)), False


def frame(batch: Batch, cases: Sequence[Case], setup: Setup, audience: Audience, now: float) -> Card:
    """All but the lines and the buttons."""
    say, waiting = audience.say, [case for case in cases if case.is_open]
    ends = Counter(
        decision_phrase(case.decision, setup.router).text(audience.locale) for case in cases if case.decision
    )
    title = say("{count} requests", count=len(batch.items))
    banner = " · ".join(f"{ending}: {count}" for ending, count in ends.most_common(4))
    if any(case.stopped for case in waiting):
        banner = " · ".join(
            filter(None, [say("An admin has stopped this agent, so a yes is held back"), banner])
        )
    people = list(
        dict.fromkeys(p for case in waiting[:MOST_ITEMS] for p in waiting_for(case, setup.router, now))
    )
    can_decide = wording.can_decide(people, setup, audience) if people not in ([], [audience.person]) else ""
    due = [case for case in waiting if (case.timeout_at or case.expires_at) and not case.grace]
    first = min(due, key=lambda case: case.timeout_at or case.expires_at or 0, default=None)
    deadline = wording.deadline(first, setup, audience) if first else ""
    return Card(
        request_id=batch.id,
        locale=audience.locale,
        is_open=bool(waiting),
        tone="waiting" if waiting else "yes" if all(map(_went_well, cases)) else "quiet",
        title=title,
        subtitle=shorten(
            " · ".join(dict.fromkeys(one_line(x) for c in cases for x in (c.agent, c.request.action))), 120
        ),
        summary=f"{say('Needs your answer') if waiting else banner}: {title}",
        deadline=deadline,
        times=moments_in(deadline, first, setup, audience.locale) if first else [],
        banner=banner,
        passages=discussion(
            [masked(c) if c.comments else c for c in waiting], setup, audience, audience.room // 8
        ),
        footer=[can_decide] if can_decide else [],
        mention_line=can_decide if audience.person is None and len(people) <= 20 else "",
        mention=people[:20] if audience.person is None else [],
        url=f"{setup.public_url}/",
        url_label=say("Open the inbox"),
    )


def draw_batch(
    batch: Batch, cases: Sequence[Case], setup: Setup, audience: Audience, now: float
) -> tuple[Card, Listing]:
    card = frame(batch, cases, setup, audience, now)
    say, waiting = audience.say, [case for case in cases if case.is_open]
    if batch.is_summary:
        count = max(1, min(_SUMMARY_LINES, audience.room // 250))
        facts = [
            Fact(case.code or "•", shorten(_title(masked(case), audience), 80))
            for case in (waiting or cases)[:count]
        ]
        warning = (
            say("Too many to send one by one. Still waiting: {count}", count=len(waiting)) if waiting else ""
        )
        return replace(card, facts=facts, warning=warning), Listing(batch.id, {})
    return with_items(replace(card, context=run_of(cases, setup, audience)), batch, cases, setup, audience)


def run_of(cases: Sequence[Case], setup: Setup, audience: Audience) -> list[Fact]:
    """What all of a batch's requests share."""
    if not cases:
        return []
    request, say = masked(cases[0]).request, audience.say
    requester = request.requester and setup.router.display_name(request.requester)
    texts = {say("Goal"): request.goal, say("Task"): request.task, say("On behalf of"): requester}
    return [
        Fact(label, shorten(one_line(text if audience.person else without_personal(text)), _RUN_BYTES))
        for label, text in texts.items()
        if text
    ]


def with_items(
    card: Card, batch: Batch, cases: Sequence[Case], setup: Setup, audience: Audience
) -> tuple[Card, Listing]:
    say, most = audience.say, _LINE_BYTES
    while True:
        lines = [item_line(case, batch.items.index(case.id) + 1, setup, audience, most) for case in cases]
        if size_of([fact for fact, _ in lines]) <= audience.room or most < 20:
            break
        most = most * 2 // 3
    listed = {
        batch.items.index(case.id) + 1: Listed(case.id, case.revision, whole)
        for case, (_, whole) in zip(cases, lines, strict=True)
        if case.is_open
    }
    listing, card = Listing(batch.id, listed), replace(card, facts=[fact for fact, _ in lines])
    if not listed:
        return card, listing

    def token(verb: str) -> str:
        return str(ButtonPayload(verb, listing.id, 0))

    shown = sum(each.whole for each in listed.values())
    wants_reason = any(rule.require_reason for case in cases for rule in rules_of(case, setup.router))
    buttons = [Button(token("yesall"), say("Approve all {count}", count=shown), "primary")] if shown else []
    if not wants_reason:
        buttons.append(Button(token("noall"), say("Reject all {count}", count=len(listed)), "danger"))
    buttons.append(Button(token("pick"), say("Pick…"), opens_form=True))
    codes = {case.id: case.code for case in cases}
    choices = [Choice(str(number), f"{number}. {codes[each.id]}") for number, each in listed.items()]
    verdicts = [
        Choice("approve", say("Approve")),
        Choice("reject", say("Reject")),
        Choice("return", say("Send back")),
    ]
    inputs = [
        Input("items", say("Requests"), "checks", choices=choices),
        Input("verdict", say("Decision"), "select", choices=verdicts),
        Input("feedback", say("Note"), "multiline"),
    ]
    form = Form(say("Pick"), inputs, Button(token("picked"), say("Submit"), "primary"))
    warning = "" if shown == len(listed) else say("Those marked “Needs Review” are not approved from here.")
    if any(case.is_open and needs_passkey(case, setup.router) for case in cases):
        warning = say("Those that need a passkey or a review are approved on the page, not from here.")
    if audience.person:
        hint = say("Type review and a code to see one.")
    elif audience.commands:
        hint = say("Type /review and a code to see one.")
    else:
        hint = say("To see one, @ the bot with review and its code.")
    footer = [*card.footer, hint]
    return replace(card, buttons=buttons, form=form, warning=warning, footer=footer), listing

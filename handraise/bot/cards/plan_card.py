"""Draws a plan's one card at one destination. It is a batch, with the plan's totals above its items."""

from collections.abc import Sequence

from msgspec.structs import replace

from handraise.bot.cards import plan_summary
from handraise.bot.cards.audience import Audience
from handraise.bot.cards.batch_card import MOST_ITEMS, frame, item_line, run_of, with_items
from handraise.bot.cards.button_payload import ButtonPayload
from handraise.bot.cards.facts import size_of
from handraise.bot.cards.plan_summary import discreet
from handraise.bot.directory.setup import Setup
from handraise.connectors.card import Button, Card, Fact, Passage
from handraise.engine.plans import can_be_halted
from handraise.model.case import Case
from handraise.model.plan import Plan
from handraise.store.delivery.batches import Batch, Listing
from handraise.util.text import shorten

# With more, a card has only the totals and leads to the page.
_MOST_LISTED = 50
_LEADING_TOTALS = 3


def items_on(batch: Batch, plan: Plan, items: Sequence[Case]) -> list[Case]:
    """Those that belong at this destination. One that a revision kept stays on the card that it was on."""
    elsewhere = set(plan.items if plan.replaced_by else plan.kept).difference(batch.items)
    return [each for each in items if each.id not in elsewhere and each.destination(batch.destination)]


def draw_plan(
    batch: Batch, plan: Plan, items: Sequence[Case], setup: Setup, audience: Audience, now: float
) -> tuple[Card, Listing]:
    """`items` are all of the plan's."""
    say, here = audience.say, items_on(batch, plan, items)
    card, title = frame(batch, here, setup, audience, now), discreet(plan.title, audience, 150)
    banner, failures = (
        plan_summary.progress(plan, here, setup, audience),
        plan_summary.failures(plan, here, audience),
    )
    totals = [f"{each.label} {each.value}" for each in plan_summary.totals(items, here, setup, audience)]
    # The list may be longer than a phone's screen, so what it comes to and why stand above it.
    leading = totals[:_LEADING_TOTALS] if card.is_open and not banner else []
    why = (
        [Fact(say("Why"), discreet(plan.reasoning, audience, min(500, audience.room // 6)))]
        if plan.reasoning and card.is_open
        else []
    )
    texts = [
        (say("Failed"), failures),
        (say("In this plan"), [*plan_summary.notes(plan, audience), *totals[len(leading) :]]),
        (
            say("Stands out"),
            plan_summary.standing_out(plan, items, here, setup, audience) if card.is_open else [],
        ),
    ]
    passages = [
        Passage(label, shorten("\n".join(lines), audience.room // 6)) for label, lines in texts if lines
    ]
    card = replace(
        card,
        title=title,
        subtitle=" · ".join([say("A plan of {count} items", count=len(plan.items)), plan.agent]),
        summary=f"{say('Needs your answer') if card.is_open else shorten(banner, 150)}: {title}",
        banner=banner or "\n".join(leading),
        tone="no" if failures and not card.is_open else card.tone,
        passages=[*passages, *card.passages],
        context=[each for each in run_of(here, setup, audience) if each.value not in (title, plan.id)],
        url=setup.plan_url(plan.id),
        url_label=say("Open the plan"),
    )
    room = (
        audience.room - sum(len(each.text.encode()) for each in card.passages) - size_of(card.context + why)
    )
    room -= len("".join(leading).encode())
    card, listing = _listed(card, replace(batch, items=plan.items), here, setup, audience, room)
    card = replace(card, facts=why + card.facts)
    if not audience.interactive:
        return replace(card, buttons=[], form=None), listing
    if any(map(can_be_halted, here)):  # the other items never have this card drawn again
        stop = Button(str(ButtonPayload("halt", batch.id, 0)), say("Stop the plan"), "danger")
        card = replace(card, buttons=[*card.buttons, stop])
    return card, listing


def _listed(
    card: Card, batch: Batch, here: list[Case], setup: Setup, audience: Audience, room: int
) -> tuple[Card, Listing]:
    """All of its items or, failing that, all that are open. Never a part, which would look like the whole."""
    waiting = [each for each in here if each.is_open]
    for shown in (here, waiting) if waiting else ():
        if (
            len(shown) <= _MOST_LISTED
            and size_of([item_line(c, len(batch.items), setup, audience)[0] for c in shown]) <= room
        ):
            listed, listing = with_items(card, batch, shown, setup, audience)
            if not audience.interactive:
                return replace(card, facts=listed.facts), listing
            if len(waiting) > MOST_ITEMS:  # more than a form has room for
                listed = replace(listed, form=None, buttons=[b for b in listed.buttons if not b.opens_form])
            return listed, listing
    warning = audience.say("Too many items to show here. Open the plan to decide.") if waiting else ""
    return replace(card, warning=warning), Listing(batch.id, {})

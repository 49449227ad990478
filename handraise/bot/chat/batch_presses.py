"""Presses on a batch's card. Each item is checked, decided and recorded by itself."""

from collections.abc import Sequence

from msgspec.structs import replace

from handraise.bot.cards.audience import Audience, audience_of
from handraise.bot.cards.batch_card import MOST_ITEMS
from handraise.bot.cards.button_payload import ButtonPayload
from handraise.bot.commands import plans
from handraise.bot.commands.handler import Commands
from handraise.bot.delivery.batches import draw_stored
from handraise.connectors.base import Press, Reply
from handraise.connectors.card import Card
from handraise.engine.actions.checks import require_eligible
from handraise.model.case import Case
from handraise.model.commands import Actor, Answer, Decide, Verdict
from handraise.store.delivery.batches import Listed, Listing, read_batch, read_listing, write_listing
from handraise.store.requests.cases import read_cases
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, not_found

VERBS = ("yesall", "noall", "pick", "picked", "halt")
_VERDICTS: dict[str, Verdict] = {"approve": "approve", "reject": "reject", "return": "return"}


def press(
    commands: Commands, via: str, pressed: Press, token: ButtonPayload, person: str, audience: Audience
) -> Reply:
    if token.verb == "halt":
        return _stop_plan(commands, Actor(person, via, signed_in=True), token.target, audience)
    listing = read_listing(commands.store, token.target)
    if listing is None:
        raise not_found()
    if token.verb == "pick":
        return _picker(commands, via, listing, person)
    items, feedback = list(listing.items.values()), None
    verdict: Verdict = "reject"
    if token.verb == "yesall":
        items, verdict = [each for each in items if each.whole], "approve"
    elif token.verb == "picked":
        numbers = pressed.inputs.get("items", "").split(",")
        items = [each for number, each in listing.items.items() if str(number) in numbers]
        chosen, feedback = _VERDICTS.get(pressed.inputs.get("verdict", "")), pressed.inputs.get("feedback")
        if not items or chosen is None:
            name, label = (
                ("verdict", audience.say("Decision")) if items else ("items", audience.say("Requests"))
            )
            error = audience.say("This is required.")
            return Reply(ok=False, text=f"{label}: {error}", errors={name: error})
        verdict = chosen
    command = Decide(
        Actor(person, via, signed_in=True), Answer(verdict, 0, feedback=feedback), saw_whole=False
    )
    reply = _decide_each(commands, items, command, pressed.event_id, audience)
    return replace(reply, card=_redraw(commands, via, listing.batch)[0]) if reply.ok else reply


def _decide_each(
    commands: Commands, items: Sequence[Listed], command: Decide, event_id: str, audience: Audience
) -> Reply:
    answers = [
        (
            item.id,
            replace(command, answer=replace(command.answer, revision=item.revision), saw_whole=item.whole),
        )
        for item in items
    ]
    outcomes = commands.apply_each(answers, event_id=f"{command.actor.via}:{event_id}")
    refusals = [each for each in outcomes if isinstance(each, Problem)]
    if not refusals:
        return Reply(ok=True, text=audience.say("Your answer is recorded for {count}.", count=len(items)))
    if len(refusals) == len(items):
        raise refusals[0]
    text = Phrase(
        "Your answer is recorded for {count} of {total}. The first of the others: {cause}",
        count=len(items) - len(refusals),
        total=len(items),
        cause=refusals[0].detail,
    )
    return Reply(ok=False, text=text.text(audience.locale))


def _stop_plan(commands: Commands, actor: Actor, batch_id: str, audience: Audience) -> Reply:
    batch = read_batch(commands.store, batch_id)
    if batch is None or batch.plan is None:
        raise not_found()
    text = audience.say(
        "Stopped. Items that will not run: {count}.", count=plans.stop(commands, actor, batch.plan)
    )
    return Reply(ok=True, text=text, card=_redraw(commands, actor.via, batch_id)[0])


def _picker(commands: Commands, via: str, listing: Listing, person: str) -> Reply:
    card, cases = _redraw(commands, via, listing.batch)
    case = next((case for case in cases if case.is_open), cases[0])
    require_eligible(case, person, commands.setup.router, commands.clock())
    if not commands.setup.connectors[via].traits.dialogs:
        return Reply(ok=True, card=card)
    form = card.form and replace(card.form, leads=True)
    return Reply(ok=True, dialog=replace(card, buttons=[], mention=[], form=form))


def _redraw(commands: Commands, via: str, batch_id: str) -> tuple[Card, list[Case]]:
    batch, setup = read_batch(commands.store, batch_id), commands.setup
    cases = read_cases(commands.store, batch.items[:MOST_ITEMS]) if batch else []
    destination = cases[0].destination(batch.destination) if batch and cases else None
    if batch is None or destination is None:
        raise not_found()
    audience = audience_of(setup, setup.connectors[via], replace(destination, occasion="ask"), batch.room)
    card, shown, cases = draw_stored(commands, batch, audience)
    commands.store.transact(lambda transaction: write_listing(transaction, shown, setup.config.max_age))
    return card, cases

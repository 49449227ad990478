"""A platform that cannot tell a retry from a new post may hold a second copy that nothing updates."""

from handraise.bot.cards.button_payload import read_token
from handraise.bot.commands.handler import Commands
from handraise.connectors.base import Press, Ref
from handraise.connectors.card import Card
from handraise.store.delivery.batches import read_batch, read_listing
from handraise.store.requests.lookup import find_deliveries
from handraise.util.i18n import translate


def stand_in_for(commands: Commands, connector: str, press: Press) -> Card | None:
    """If the pressed copy is such a one, a card for its place that stays true whatever happens later."""
    if press.copy is None or (token := read_token(press.token)) is None:
        return None
    store, setup = commands.store, commands.setup
    refs: list[Ref | None]
    listing = read_listing(store, token.target)
    if batch := read_batch(store, listing.batch if listing else token.target):
        refs, url = [batch.ref], setup.plan_url(batch.plan) if batch.plan else f"{setup.public_url}/"
    else:
        url = setup.request_url(token.target)
        refs = [
            each.ref or {} if each.given_up else each.ref
            for key, each in find_deliveries(store, token.target).items()
            if key.partition(":")[0] == connector and each.tried_at
        ]
    # A copy whose ref is not stored yet may be this one.
    if not refs or any(ref is None or ref.get("copy") == press.copy for ref in refs):
        return None
    locale = setup.locale(connector)
    title = translate(locale, "This was a second copy of a card")
    return Card(
        request_id=token.target,
        locale=locale,
        is_open=False,
        tone="quiet",
        title=title,
        subtitle=translate(locale, "Open the request to see where it stands."),
        summary=title,
        url=url,
        url_label=translate(locale, "Open"),
    )

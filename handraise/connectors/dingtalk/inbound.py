"""Turns DingTalk's clicks and messages into calls on the bot."""

import logging
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from handraise.connectors.background import reply_later
from handraise.connectors.base import DeliveryError, Front, Message, Press, TooLarge
from handraise.connectors.card import Card
from handraise.connectors.dingtalk import form, render
from handraise.connectors.dingtalk.api import Json
from handraise.connectors.dingtalk.cards import Cards
from handraise.connectors.dingtalk.errors import STREAM_SPENT
from handraise.connectors.dingtalk.render import OPENS_FORM, PRESSES
from handraise.connectors.dingtalk.robot import Robot, Space, Track
from handraise.util.i18n import Phrase

log = logging.getLogger(__name__)


class _Click(Struct, rename="camel"):
    out_track_id: str
    content: str
    corp_id: str = ""
    user_id: str = ""
    space_id: str = ""


class _Action(Struct, rename="camel"):
    action_ids: list[str] = []
    params: dict[str, Any] = {}


class _Content(Struct, rename="camel"):
    card_private_data: _Action


class _Text(Struct):
    content: str = ""


class _Posted(Struct, rename="camel"):
    msg_id: str
    conversation_id: str
    conversation_type: str
    sender_corp_id: str = ""
    sender_staff_id: str = ""
    text: _Text | None = None
    original_process_query_key: str | None = None  # the carrier of a card that it quotes


class Events:
    def __init__(self, front: Front, robot: Robot, cards: Cards, corp_id: str) -> None:
        self._front = front
        self._robot = robot
        self._cards = cards
        self._corp_id = corp_id

    def click(self, event_id: str, data: Json) -> Json:
        if self._is_emptied(data, data.get("corpId"), data.get("userId")):
            return {}
        click = msgspec.convert(data, _Click)
        track = Track.parse(click.out_track_id)
        action = msgspec.json.decode(click.content, type=_Content).card_private_data
        button = _button_id(action)
        values = action.params.get("form")
        # The form card also reports each change of a control, and its Cancel, which decides nothing.
        if track and track.is_form and not isinstance(values, dict):
            return {}
        if track is None or button is None:
            # The values stay out, since one may be a secret.
            log.warning(
                "A click on the DingTalk card %s was not recognised (actions %s, parameters %s)."
                " Check that the template keeps the buttons' ids, and that no other program uses this app.",
                click.out_track_id,
                action.action_ids,
                list(action.params),
            )
            return {}
        is_member, account = self._identify(click.corp_id, click.user_id)
        reply = self._front.press(
            Press(
                account=account,
                event_id=event_id,
                token=button.partition(":")[2],
                inputs=form.inputs_from(values if isinstance(values, dict) else {}),
                address=click.space_id if track.in_group else None,
                parcel_id=track.parcel,
            )
        )
        if reply.replayed or not is_member:
            return {}
        if not reply.ok:
            # DingTalk has no toast.
            reply_later(partial(self._tell, account, reply.text or "\n".join(reply.errors.values())))
        card = reply.card
        if card is None or (card.is_open and not reply.ok):
            return {}
        if card.is_open and button.startswith(OPENS_FORM):
            space = Space(click.space_id, is_group=True) if track.in_group else Space(account)
            reply_later(partial(self._open_form, space, track, card, account))
            return {}
        return _answer(track, card)

    def message(self, data: Json) -> None:
        if self._is_emptied(data, data.get("senderCorpId"), data.get("senderStaffId")):
            return
        posted = msgspec.convert(data, _Posted)
        is_member, account = self._identify(posted.sender_corp_id, posted.sender_staff_id)
        reply = self._front.message(
            Message(
                account=account,
                event_id=posted.msg_id,
                text=posted.text.content.strip() if posted.text else "",
                address=posted.conversation_id if posted.conversation_type == "2" else None,
                thread=posted.original_process_query_key,
            )
        )
        if is_member and not reply.replayed:
            reply_later(partial(self._tell, account, reply.text))

    def _is_emptied(self, data: Json, corp_id: object, user_id: object) -> bool:
        """Past the month's Stream messages, DingTalk sends each with an error code and no content."""
        if str(data.get("errorCode")) != "20001":
            return False
        log.error("%s", STREAM_SPENT)
        return True

    def _identify(self, corp_id: str, user_id: str) -> tuple[bool, str]:
        """A guest's user id can equal a member's. Theirs is made one that the bot refuses and records."""
        if corp_id == self._corp_id and user_id:
            return True, user_id
        log.warning(
            "The user %r of %r used the robot, and corp_id is %r. In an external group (外部群)"
            " DingTalk may name no user, or another organisation: use an internal group or DMs.",
            user_id,
            corp_id,
            self._corp_id,
        )
        return False, f"guest:{corp_id}/{user_id}"

    def _tell(self, account: str, text: str) -> None:
        for part in render.note(text) if text else []:
            self._robot.post_text(Space(account), text, part)

    def _open_form(self, space: Space, track: Track, card: Card, account: str) -> None:
        values = form.open_variables(card)
        try:
            if values and self._cards.post_form(space, track, card, values):
                return
        except DeliveryError as error:
            log.warning("Could not post a form in DingTalk: %s", error)
            values = None
        is_open = Phrase("The form is already in the chat, below the request.")
        self._tell(account, (is_open if values else form.NO_FORM).text(card.locale))


def _button_id(action: _Action) -> str | None:
    # Where the id comes back depends on the template.
    places = [action.params.get("action"), action.params.get("id"), *action.action_ids]
    return next(
        (each for each in places if isinstance(each, str) and each.startswith((PRESSES, OPENS_FORM))), None
    )


def _answer(track: Track, card: Card) -> Json:
    # What is too large for the answer is left to the update that follows.
    with suppress(TooLarge):
        if track.is_form:
            values = form.open_variables(card) or form.closed_variables(card)
        else:
            values = render.answer_variables(card)
        return {"cardUpdateOptions": {"updateCardDataByKey": True}, "cardData": {"cardParamMap": values}}
    return {}

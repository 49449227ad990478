"""Keeps one copy of a request in DingTalk true: its card, its form card, and any messages that stand in."""

import hashlib
from functools import lru_cache

from handraise.connectors.base import DeliveryError, Parcel, Ref, TooLarge
from handraise.connectors.card import Card
from handraise.connectors.dingtalk import form, render
from handraise.connectors.dingtalk.errors import NO_CARDS, NO_SUCH_CARD, DingTalkError
from handraise.connectors.dingtalk.render import Variables
from handraise.connectors.dingtalk.robot import Robot, Space, Track

# The template shows its buttons once "done". DingTalk's SDK always gets there by way of "working".
_WORKING = {"flowStatus": "1"}
_DONE = {"flowStatus": "3"}


class Cards:
    """A ref holds digests of what was last shown, so that no message or form is sent twice."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        # One upload serves all the copies of a request.
        self._media_id = lru_cache(maxsize=4)(robot.upload)

    def send(self, space: Space, parcel: Parcel) -> Ref:
        ref: Ref = {"format": 1, "space": space.id, "group": space.is_group}
        track = Track(parcel.id, space.is_group)
        values = self._prepare(ref, parcel)
        try:
            carrier = self._robot.post_card(
                space, track, values | _WORKING, parcel.card.summary, parcel.mentions
            )
        except DingTalkError as error:
            if error.code not in NO_CARDS:
                raise
            ref |= {"plain": True, "warning": f"It went as a message without buttons. {error}"}
            return self._restate(ref, parcel.card)
        if carrier is None:
            ref["form"] = "unknown"  # someone may have opened it since the earlier try
        else:
            ref["carrier"] = carrier
        return self._show(ref, parcel, values)

    def update(self, ref: Ref, parcel: Parcel) -> Ref:
        ref = dict(ref)
        if ref.get("plain"):
            return self._restate(ref, parcel.card)
        return self._show(ref, parcel, self._prepare(ref, parcel))

    def post_form(self, space: Space, track: Track, card: Card, values: Variables) -> bool:
        """False if the form card was there already; it then gets the new values."""
        is_new = self._robot.post_card(space, track.form, values, card.summary) is not None
        if not is_new:
            self._robot.change_card(track.form, values)
        return is_new

    def _prepare(self, ref: Ref, parcel: Parcel) -> Variables:
        """The card's variables. In a DM, arguments that do not fit go ahead whole, as messages."""
        card = parcel.card
        media = self._picture(ref, card)
        unfit = card.form and card.form.leads and form.open_variables(card) is None
        notice = form.NO_FORM.text(card.locale) if unfit else ""
        try:
            return render.variables(card, media, notice)
        except TooLarge:
            sent = ref.get("above") == render.mark(card)
            if ref["group"] or not (card.is_open or sent):
                raise
        values = render.pointer_variables(card, media, notice)
        if not sent:
            for text in render.messages(card):
                self._robot.post_text(_space(ref), card.summary, text)
            ref["above"] = render.mark(card)
        return values

    def _picture(self, ref: Ref, card: Card) -> str | None:
        if card.picture is None:
            return None
        if card.picture.digest != ref.get("picture"):
            ref |= {"picture": card.picture.digest, "media": None}
            try:
                ref["media"] = self._media_id(card.picture.png)
            except DeliveryError as error:
                ref["warning"] = f"The card has no screenshot. {error}"
        media: str | None = ref["media"]
        return media

    def _show(self, ref: Ref, parcel: Parcel, values: Variables) -> Ref:
        track = Track(parcel.id, ref["group"])
        self._robot.change_card(track, values | _DONE)
        self._follow_form(ref, track, parcel.card)
        return ref

    def _follow_form(self, ref: Ref, track: Track, card: Card) -> None:
        """A form that leads is posted at once. Any other exists only if somebody pressed its button."""
        values = form.open_variables(card)
        wanted, shown = _digest(values) if values else None, ref.get("form")
        if wanted == shown:
            return
        try:
            if values and card.form and card.form.leads:
                self.post_form(_space(ref), track, card, values)
            elif shown:
                self._robot.change_card(track.form, values or form.closed_variables(card))
        except DingTalkError as error:
            if error.code in NO_CARDS:
                ref["warning"] = f"The card has no form. {error}"
                self._robot.post_text(_space(ref), card.summary, form.NO_FORM.text(card.locale))
            elif error.code != NO_SUCH_CARD:
                raise
        ref["form"] = wanted

    def _restate(self, ref: Ref, card: Card) -> Ref:
        """A message cannot be edited, so a late picture, new arguments and the outcome each get another."""
        state, shown = _digest([card.is_open, card.facts if card.is_open else card.banner]), ref.get("shown")
        if state == shown:
            if card.is_open and card.picture and "picture" not in ref and (media := self._picture(ref, card)):
                self._robot.post_text(_space(ref), card.summary, render.picture_message(card, media))
            return ref
        if card.is_open or shown is None:
            texts = render.standalone_messages(card, self._picture(ref, card))
        else:
            texts = [render.outcome_message(card)]
        for text in texts:
            self._robot.post_text(_space(ref), card.summary, text)
        return ref | {"shown": state}


def _space(ref: Ref) -> Space:
    return Space(ref["space"], ref["group"])


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]

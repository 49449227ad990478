"""What the robot can do in a chat. Each method is one call against the organisation's monthly quota."""

import re
from collections.abc import Sequence
from typing import Self

from msgspec import Struct

from handraise.connectors.base import Contact, DeliveryError
from handraise.connectors.dingtalk import markup as md
from handraise.connectors.dingtalk.api import Api, Json
from handraise.connectors.dingtalk.errors import ALREADY_CREATED, PUBLISH, DingTalkError
from handraise.connectors.dingtalk.render import Variables
from handraise.connectors.dingtalk.settings import DingTalkSettings

_BATCH = 20
_DING_BATCH = 19  # fewer than 20, by text or phone
_REMIND_TYPES = {"app": 1, "sms": 2, "phone": 3}


class Space(Struct, frozen=True):
    """A group, or the DM with one person."""

    id: str
    is_group: bool = False


class Track(Struct, frozen=True):
    """A card's outTrackId. It follows from the parcel, so a retry and a click both know it."""

    parcel: str
    in_group: bool
    is_form: bool = False

    def __str__(self) -> str:
        return f"hr1-{self.parcel}-{'group' if self.in_group else 'dm'}{'-form' if self.is_form else ''}"

    @property
    def form(self) -> "Track":
        return Track(self.parcel, self.in_group, is_form=True)

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = re.fullmatch(r"hr1-(\w+)-(group|dm)(-form)?", text)
        return cls(found[1], found[2] == "group", bool(found[3])) if found else None


class Robot:
    def __init__(self, api: Api, settings: DingTalkSettings) -> None:
        self._api = api
        self._settings = settings
        self._code = settings.robot_code or settings.client_id

    def post_card(
        self, space: Space, track: Track, values: Variables, summary: str, mentions: Sequence[Contact] = ()
    ) -> str | None:
        """The id of the message that carries it. None if it was there already, with its old values."""
        preview = md.clip(summary, 300)
        model = {"supportForward": False, "lastMessageI18n": {"ZH_CN": preview, "EN_US": preview}}
        body: Json = {
            "cardTemplateId": self._settings.form_template if track.is_form else self._settings.card_template,
            "outTrackId": str(track),
            "cardData": {"cardParamMap": values},
            "callbackType": "STREAM",
            "userIdType": 1,
            "openSpaceId": f"dtv1.card//{'IM_GROUP' if space.is_group else 'IM_ROBOT'}.{space.id}",
        }
        if space.is_group:
            names = {each.account: each.name for each in mentions if each.account not in (None, "@ALL")}
            body["imGroupOpenSpaceModel"] = model
            body["imGroupOpenDeliverModel"] = {"robotCode": self._code, "atUserIds": names}
        else:
            body["imRobotOpenSpaceModel"] = model
            body["imRobotOpenDeliverModel"] = {"robotCode": self._code, "spaceType": "IM_ROBOT"}
        try:
            reply = self._api.call("POST", "/v1.0/card/instances/createAndDeliver", body)
        except DingTalkError as error:
            if error.code == ALREADY_CREATED:
                return None
            raise
        # HTTP 200 says only that the card was created.
        results = (reply.get("result") or {}).get("deliverResults") or [{}]
        if not all(result.get("success") for result in results):
            raise _unreachable(space, results[0].get("errorMsg") or "no reason given")
        return str(results[0].get("carrierId") or "")

    def change_card(self, track: Track, values: Variables) -> None:
        body = {
            "outTrackId": str(track),
            "cardData": {"cardParamMap": values},
            "cardUpdateOptions": {"updateCardDataByKey": True},
        }
        if _says_no(self._api.call("PUT", "/v1.0/card/instances", body)):
            raise DeliveryError("DingTalk took the change to the card, and did not make it.", retryable=False)

    def post_text(self, space: Space, title: str, text: str) -> None:
        if space.is_group:
            body = {**self._message(title, text), "openConversationId": space.id}
            self._api.call("POST", "/v1.0/robot/groupMessages/send", body)
        else:
            self.post_to_each([space.id], title, text)

    def post_to_each(self, accounts: Sequence[str], title: str, text: str) -> None:
        """Fails only if it reached nobody."""
        invalid: list[str] = []
        throttled: list[str] = []
        for at in range(0, len(accounts), _BATCH):
            body = {**self._message(title, text), "userIds": accounts[at : at + _BATCH]}
            reply = self._api.call("POST", "/v1.0/robot/oToMessages/batchSend", body)
            invalid += reply.get("invalidStaffIdList") or []
            throttled += reply.get("flowControlledStaffIdList") or []
        if set(accounts) - {*invalid, *throttled}:
            return
        if throttled:
            raise DeliveryError("DingTalk is limiting the robot's DMs.", retryable=True, retry_after=60)
        if invalid:
            raise _unreachable(Space(invalid[0]), "invalid user id")

    def ding(self, accounts: Sequence[str], text: str) -> list[str]:
        """Returns those whom it missed."""
        missed: list[str] = []
        for at in range(0, len(accounts), _DING_BATCH):
            batch = accounts[at : at + _DING_BATCH]
            body = {
                "robotCode": self._code,
                "remindType": _REMIND_TYPES[self._settings.buzz],
                "receiverUserIdList": batch,
                "content": text,
            }
            reply = self._api.call("POST", "/v1.0/robot/ding/send", body)
            by_reason = reply.get("failedList") or {}
            missed += batch if _says_no(reply) else [each for group in by_reason.values() for each in group]
        return missed

    def upload(self, png: bytes) -> str:
        files = {"media": ("screenshot.png", png, "image/png")}
        return str(self._api.call_old("/media/upload", data={"type": "image"}, files=files)["media_id"])

    def _message(self, title: str, text: str) -> Json:
        content = md.as_json({"title": md.clip(title.partition("\n")[0], 100), "text": text})
        return {"robotCode": self._code, "msgKey": "sampleMarkdown", "msgParam": content}


def _says_no(reply: Json) -> bool:
    """HTTP 200 says only that the call was understood."""
    return reply.get("success") is False or reply.get("result") is False


def _unreachable(space: Space, reason: str) -> DeliveryError:
    fix = (
        "Add the robot under the group's Settings → Robots, and check the group's id."
        " If it is an external group (外部群), name an internal one."
        if space.is_group
        else f"Check the id, and that the person is in the app's visible range, {PUBLISH}."
    )
    return DeliveryError(f"DingTalk could not deliver to {space.id} ({reason}). {fix}", retryable=False)

"""What `handraise doctor` can learn about a DingTalk app without posting anything."""

import uuid
from collections.abc import Sequence
from functools import partial

from handraise.connectors.base import Contact, DeliveryError, Finding
from handraise.connectors.diagnosis import NOT_CHECKED, run_check
from handraise.connectors.dingtalk.api import Api
from handraise.connectors.dingtalk.errors import NO_PERMISSION, PUBLISH, DingTalkError
from handraise.connectors.dingtalk.people import People
from handraise.connectors.dingtalk.settings import DingTalkSettings

_MONTHLY_CALLS, _MONTHLY_MESSAGES, _CALLS_PER_CARD = 5000, 3000, 4
_ASK = "The robot tells their id to whoever writes to it."


def diagnose(
    api: Api,
    people: People,
    settings: DingTalkSettings,
    addresses: Sequence[str],
    contacts: Sequence[Contact],
) -> list[Finding]:
    credentials = run_check("credentials", api.token.get)
    if not credentials.ok:
        return [credentials]
    return [
        credentials,
        run_check("Stream", api.stream_ticket),
        run_check("card template", partial(_create_undelivered, api, settings.card_template, "msgTitle")),
        run_check(
            "form template", partial(_create_undelivered, api, settings.form_template, "question_title")
        ),
        _quota(len(contacts)),
        *map(_group, addresses),
        *(_person(people, contact) for contact in contacts),
    ]


def _create_undelivered(api: Api, template: str, title: str) -> None:
    body = {
        "cardTemplateId": template,
        "outTrackId": uuid.uuid4().hex,
        "cardData": {"cardParamMap": {title: "handraise doctor"}},
    }
    api.call("POST", "/v1.0/card/instances", body)


def _quota(people: int) -> Finding:
    cards = _MONTHLY_CALLS // _CALLS_PER_CARD
    dms = f", or {cards // people:,} that go to all {people} approvers by DM" if people > 1 else ""
    return Finding(
        True,
        "monthly quota",
        f"A card costs {_CALLS_PER_CARD} API calls, so a standard plan's {_MONTHLY_CALLS:,} last for about"
        f" {cards:,} requests that go to one chat{dms}. Each click or typed answer is one of its"
        f" {_MONTHLY_MESSAGES:,} Stream messages. The organisation's other apps share both.",
    )


def _group(address: str) -> Finding:
    # DingTalk says whether the robot is in a group only when something is posted there.
    if address.startswith("cid"):
        return Finding(True, f"group {address}", NOT_CHECKED)
    return Finding(
        False, f"group {address}", "A group's id starts with cid. @-mention the robot there to get it."
    )


def _person(people: People, contact: Contact) -> Finding:
    subject = f"person {contact.person}"
    try:
        if contact.account is None:
            if people.find(contact):
                return Finding(True, subject)
            return Finding(False, subject, f"No member has their mobile. Put their id in the config. {_ASK}")
        standing = people.standing(contact.account)
    except DeliveryError as error:
        if contact.account and isinstance(error, DingTalkError) and error.code in NO_PERMISSION:
            return Finding(False, subject, f"Without qyapi_get_member, a leaver keeps their rights. {error}")
        return Finding(False, subject, str(error))
    faults = {
        "deactivated": f"No active member has the id {contact.account}. {_ASK}",
        "unseen": f"They are outside the app's contact range. Widen it under Permissions, {PUBLISH}.",
    }
    return Finding(standing == "active", subject, faults.get(standing, ""))

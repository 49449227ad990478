"""What `handraise doctor` can learn about a Telegram bot without posting anything."""

from collections.abc import Sequence
from functools import partial

from handraise.connectors.base import Contact, Finding
from handraise.connectors.diagnosis import run_check
from handraise.connectors.telegram import people
from handraise.connectors.telegram.api import Api
from handraise.connectors.telegram.settings import TelegramSettings

LINK = "They can link one under Chat accounts in the inbox."


def diagnose(
    api: Api, settings: TelegramSettings, addresses: Sequence[str], contacts: Sequence[Contact]
) -> list[Finding]:
    credentials = run_check("credentials", lambda: (True, f"@{api.call('getMe')['username']}"))
    if not credentials.ok:
        return [credentials]
    findings = [credentials, run_check("polling", partial(_polling, api))]
    if settings.staff_group is not None:
        findings.append(run_check("staff group", partial(people.require_admin, api, settings.staff_group)))
    findings += [
        run_check(f"group {each}", partial(_group, api, each.partition("/")[0])) for each in addresses
    ]
    return findings + [run_check(f"person {each.person}", partial(_person, api, each)) for each in contacts]


def _polling(api: Api) -> tuple[bool, str]:
    if api.call("getWebhookInfo").get("url"):
        return (
            False,
            "Another program has set a webhook, and gets every click. Give Handraise a bot of its own.",
        )
    return True, ""


def _group(api: Api, group: str) -> tuple[bool, str]:
    is_in = people.standing(api, group, api.bot_id) != "left"
    return is_in, "" if is_in else "The bot is not in this group. Add it."


def _person(api: Api, contact: Contact) -> tuple[bool, str]:
    if contact.account is None:
        return False, f"They have no account here. {LINK}"
    if not contact.account.isdecimal():
        return False, "An id is a number, not a username. The bot tells it to whoever writes to it."
    # It shows for a few seconds, and is refused just as a message would be.
    api.call("sendChatAction", chat_id=int(contact.account), action="typing")
    return True, ""

"""What `handraise doctor` can learn about a Teams app without posting anything."""

from collections.abc import Sequence
from functools import partial

from handraise.connectors.base import Contact, Finding
from handraise.connectors.diagnosis import run_check
from handraise.connectors.teams import people
from handraise.connectors.teams.api import Api
from handraise.connectors.teams.callbacks import Verifier
from handraise.connectors.teams.settings import GUID


def diagnose(
    api: Api, verifier: Verifier, addresses: Sequence[str], contacts: Sequence[Contact]
) -> list[Finding]:
    credentials = run_check("credentials", api.token.get)
    if not credentials.ok:
        return [credentials]
    return [
        credentials,
        run_check("signing keys", verifier.fetch_keys),
        run_check("directory", lambda: next(api.graph("/users", {"$top": "1", "$select": "id"}), None)),
        *(run_check(f"group {each}", partial(api.call, "GET", each, "pagedmembers")) for each in addresses),
        *(run_check(f"person {each.person}", partial(_person, api, each)) for each in contacts),
    ]


def _person(api: Api, contact: Contact) -> tuple[bool, str]:
    account = contact.account or people.find(api, contact)
    if account is None or not GUID.fullmatch(account):
        return False, "Give their Object ID in lower case. The bot tells it to whoever writes to it."
    api.chat_with(account)  # refused unless the app is installed for them
    return True, ""

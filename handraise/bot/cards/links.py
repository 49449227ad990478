"""Personal links, for mail: each lets one person see and decide one request, while their address stands."""

import base64
import binascii
import hmac

from handraise.bot.directory.setup import Setup
from handraise.store.coordination import sessions
from handraise.store.store import Store

_PURPOSE = "personal links"


def _address(setup: Setup, person: str) -> str:
    known = setup.config.people.get(person)
    return ((known and known.email) or "").lower()


def _signatures(setup: Setup, text: bytes) -> list[bytes]:
    return [hmac.digest(key, text, "sha256") for key in setup.keyring.derive(_PURPOSE)]


def _with_address(setup: Setup, claim: bytes, person: str) -> bytes:
    # The address is signed but not sent. It comes first, so that this never reads as a link without one.
    return f"to {_address(setup, person)}\n".encode() + claim


def personal_link(setup: Setup, request_id: str, person: str) -> str:
    claim = f"{request_id} {person}".encode()
    signature = _signatures(setup, _with_address(setup, claim, person))[0]
    return f"{setup.public_url}/a/{base64.urlsafe_b64encode(signature + claim).decode().rstrip('=')}"


def read_link(store: Store, setup: Setup, token: str) -> tuple[str, str] | None:
    """(request id, person), if Handraise made this token for the address that they have now."""
    try:
        data = base64.urlsafe_b64decode(token + "==")
        signature, claim = data[:32], data[32:]
        request_id, person = claim.decode().split(" ", 1)
    except (binascii.Error, ValueError):
        return None

    def signs(text: bytes) -> bool:
        return any(hmac.compare_digest(signature, each) for each in _signatures(setup, text))

    if signs(_with_address(setup, claim, person)):
        return request_id, person
    is_good = signs(claim) and note_addresses(store, setup).get(person) == _address(setup, person)
    return (request_id, person) if is_good else None


def note_addresses(store: Store, setup: Setup) -> dict[str, str]:
    """Links of version 0.1 name no address, so they are held to those in force at the upgrade."""
    known = sessions.find(store, "link-addresses", ["0.1"], dict[str, str])
    if known is None:
        known = {person: _address(setup, person) for person in setup.config.people}
        # By then each such request has expired, and its link has become history.
        sessions.put(store, "link-addresses", "0.1", known, 2 * setup.config.max_age)
    return known

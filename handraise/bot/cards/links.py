"""Personal links, for mail: each lets one person see and decide one request, while their address stands."""

import base64
import binascii
import hmac

from handraise.bot.directory.setup import Setup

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


def read_link(setup: Setup, token: str) -> tuple[str, str] | None:
    """(request id, person), if Handraise made this token for the address that they have now."""
    try:
        data = base64.urlsafe_b64decode(token + "==")
        signature, claim = data[:32], data[32:]
        request_id, person = claim.decode().split(" ", 1)
    except (binascii.Error, ValueError):
        return None
    # A link in a mail of format 1 names no address.
    expected = [*_signatures(setup, _with_address(setup, claim, person)), *_signatures(setup, claim)]
    return (request_id, person) if any(hmac.compare_digest(signature, each) for each in expected) else None

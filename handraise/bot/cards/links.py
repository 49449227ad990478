"""Personal links, for mail: each lets one person see and decide one request."""

import base64
import binascii
import hmac

from handraise.bot.directory.setup import Setup

_PURPOSE = "personal links"


def personal_link(setup: Setup, request_id: str, person: str) -> str:
    claim = f"{request_id} {person}".encode()
    signature = hmac.digest(setup.keyring.derive(_PURPOSE)[0], claim, "sha256")
    return f"{setup.public_url}/a/{base64.urlsafe_b64encode(signature + claim).decode().rstrip('=')}"


def read_link(setup: Setup, token: str) -> tuple[str, str] | None:
    """(request id, person), if Handraise made this token."""
    try:
        data = base64.urlsafe_b64decode(token + "==")
    except (binascii.Error, ValueError):
        return None
    signature, claim = data[:32], data[32:]
    if not any(
        hmac.compare_digest(signature, hmac.digest(key, claim, "sha256"))
        for key in setup.keyring.derive(_PURPOSE)
    ):
        return None
    request_id, person = claim.decode().split(" ", 1)
    return request_id, person

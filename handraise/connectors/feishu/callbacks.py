"""HTTP mode. lark-oapi's dispatcher checks no age and refuses with 500, so the checks are made here."""

import base64
import hashlib
import hmac
import time
from collections.abc import Mapping

import msgspec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7
from msgspec import Struct

from handraise.connectors.base import HttpReply
from handraise.connectors.feishu.inbound import Envelope, Events, read
from handraise.connectors.feishu.settings import FeishuSettings
from handraise.util.problem import Problem

# Long enough for Feishu's second resend of a message, after five minutes.
MAX_AGE = 600


class _Sealed(Struct):
    encrypt: str | None = None


class _UrlCheck(Struct):
    type: str = ""
    challenge: str = ""
    token: str = ""


def signature(timestamp: str, nonce: str, key: str, body: bytes) -> str:
    return hashlib.sha256((timestamp + nonce + key).encode() + body).hexdigest()


def decrypt(text: str, key: str) -> bytes:
    data = base64.b64decode(text, validate=True)
    cipher = Cipher(algorithms.AES(hashlib.sha256(key.encode()).digest()), modes.CBC(data[:16])).decryptor()
    unpadder = PKCS7(128).unpadder()
    return unpadder.update(cipher.update(data[16:]) + cipher.finalize()) + unpadder.finalize()


def receive(settings: FeishuSettings, headers: Mapping[str, str], body: bytes, events: Events) -> HttpReply:
    if settings.encrypt_key is None or settings.verification_token is None:
        raise Problem(
            404,
            "not_found",
            "This connector uses the long connection. For HTTP, set encrypt_key and verification_token.",
        )
    key, token = settings.encrypt_key.get_secret_value(), settings.verification_token.get_secret_value()
    sealed = read(body, _Sealed).encrypt or ""
    try:
        opened = decrypt(sealed, key)
        check = read(opened, _UrlCheck)
    except (ValueError, Problem):
        # The same refusal as for a bad signature, so that it tells nothing about the padding.
        raise _forged() from None
    # Feishu does not sign the check that it makes when the URL is saved.
    if check.type == "url_verification" and _same(check.token, token):
        return HttpReply(200, msgspec.json.encode({"challenge": check.challenge}))

    timestamp, nonce = headers.get("x-lark-request-timestamp", ""), headers.get("x-lark-request-nonce", "")
    if not _same(headers.get("x-lark-signature", ""), signature(timestamp, nonce, key, body)):
        raise _forged()
    envelope = read(opened, Envelope)
    if not _same(envelope.header.token, token) or envelope.header.app_id != settings.app_id:
        raise _forged()
    # The timestamp header is not always a number. This one is in micro- or milliseconds.
    seconds = envelope.header.create_time[:10]
    if not seconds.isdecimal() or abs(time.time() - int(seconds)) > MAX_AGE:
        raise Problem(
            401,
            "stale",
            f"The callback is over {MAX_AGE // 60} minutes old, or this server's clock is wrong.",
        )
    handled = events.handle(envelope)
    if handled.replayed:
        raise Problem(409, "replayed", "This callback was handled before, and had no second effect.")
    return HttpReply(200, msgspec.json.encode(handled.answer))


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(), wanted.encode())


def _forged() -> Problem:
    return Problem(
        401,
        "bad_signature",
        "The callback is not signed by this app. Check that encrypt_key and verification_token match"
        " Events & Callbacks → Encryption Strategy in the console.",
    )

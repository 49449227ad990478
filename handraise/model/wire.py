"""A call and its reply as they travel straight through Redis.

docs/reference/redis-transport.md has the format.
"""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.hpke import Suite

FORMAT = 1

Operation = Literal[
    "submit", "read", "list", "cancel", "claim", "result", "comment", "update_task", "read_task",
    "redeem", "screen", "submit_plan", "read_plan", "cancel_plan", "list_denied", "record_refusal",
]  # fmt: skip

DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"  # RFC 8628


class Envelope(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The `call` field of an intake entry. Its `body` field holds what the HTTP body would."""

    format: int
    id: str  # the reply repeats it
    op: Operation
    target: str = ""  # the id of a request or a task
    once: str | None = None  # the same on each attempt at one task update, so a step is recorded once
    ttl: float | None = None  # seconds after which the sender has given up, and it must not be carried out
    seal_to: bytes | None = None  # an X25519 public key. Only a sealed reply holds secret values.


class ListQuery(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    status: str | None = None
    task: str | None = None
    conversation: str | None = None
    unclaimed: bool = False
    resumable: bool = False
    limit: int = 100
    cursor: str | None = None


class Withdrawal(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    reason: str | None = None


class ListedAction(Struct, frozen=True, forbid_unknown_fields=True):
    action: str
    signals: dict[str, bool] = {}  # those that each of its requests would have


class ActionList(Struct, frozen=True, forbid_unknown_fields=True):
    actions: list[ListedAction]


class Denied(Struct, frozen=True):
    actions: list[str]


class Refusal(Struct, frozen=True, forbid_unknown_fields=True):
    """A call that never became a request."""

    action: str
    detail: str
    task: str | None = None


def _suite() -> "Suite":
    from cryptography.hazmat.primitives import hpke

    return hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


def seal(body: bytes, public_key: bytes) -> bytes:
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

    return _suite().encrypt(body, X25519PublicKey.from_public_bytes(public_key))


class Opener:
    """A key that lives only in one process's memory, so Redis and its files never hold a secret in clear."""

    def __init__(self) -> None:
        from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

        self._key = X25519PrivateKey.generate()
        self.public_key = self._key.public_key().public_bytes_raw()

    def open(self, sealed: bytes) -> bytes:
        return _suite().decrypt(sealed, self._key)

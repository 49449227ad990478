"""Each person's passkeys. Only their public halves are here."""

import hashlib

from msgspec import Struct

from handraise.store.redis.connection import texts
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store

_HOLDERS = "handraise:passkey-holders"


class Passkey(Struct, frozen=True, kw_only=True):
    id: str  # the credential's, in hex
    public_key: str  # COSE, in hex
    label: str
    email: str | None  # so that a name given to someone else does not hand over its passkeys
    added_at: float
    sign_count: int = 0
    confirmed_by: str | None = None  # until then it signs nothing

    @property
    def fingerprint(self) -> str:
        """Short enough to read out to an admin."""
        digits = hashlib.sha256(bytes.fromhex(self.public_key)).hexdigest()[:12].upper()
        return "-".join((digits[:4], digits[4:8], digits[8:]))


def _key(person: str) -> str:
    return f"handraise:passkeys:{person}"


def load_passkeys(transaction: Transaction, person: str) -> list[Passkey]:
    return transaction.load(_key(person), list[Passkey]) or []


def write_passkeys(transaction: Transaction, person: str, passkeys: list[Passkey]) -> None:
    if passkeys:
        transaction.save(_key(person), passkeys)
    else:
        transaction.write("DEL", _key(person))
    transaction.write("SADD" if passkeys else "SREM", _HOLDERS, person)


def forget_passkey(transaction: Transaction, person: str, passkey_id: str) -> None:
    write_passkeys(transaction, person, [e for e in load_passkeys(transaction, person) if e.id != passkey_id])


def holders(store: Store) -> list[str]:
    return sorted(texts(store.redis.smembers(_HOLDERS)))

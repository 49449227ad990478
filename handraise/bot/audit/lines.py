"""The two kinds of line in the record: an entry, and a seal over all entries before it."""

import hashlib
import re
from typing import NamedTuple

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from handraise.bot.config.keyring import Keyring
from handraise.store.audit.record import FORMAT

PUBLIC_KEY = re.compile(r"ed25519:[0-9a-f]{64}")

_PURPOSE = "audit seals"
_SIGNED_PREFIX = b"handraise audit seal\n"
# Matched, not parsed: JSON has many spellings, and one with a repeated key reads differently to each parser.
_ENTRY = re.compile(rb'\{"seq":([1-9]\d{0,17}),"hash":"([0-9a-f]{64})","event":(\{.*\})\}')
_SEAL = re.compile(rb'\{"seal":(\{.*\}),"signature":"([0-9a-f]{128})"\}')


class Entry(NamedTuple):
    seq: int
    hash: str
    event: bytes

    @property
    def line(self) -> bytes:
        return b'{"seq":%d,"hash":"%b","event":%b}' % (self.seq, self.hash.encode(), self.event)


class Seal(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int
    segment: int  # the one that this ends; in a closing line, the last that was sealed
    seq: int
    hash: str
    at: float
    key: str
    former: list[str] = []  # keys that this one vouches for, in earlier seals only
    closing: bool = False  # ends an export, so that a cut-off one shows


class Signed(NamedTuple):
    seal: Seal
    text: bytes
    signature: bytes

    def holds(self) -> bool:
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.seal.key.removeprefix("ed25519:")))
            key.verify(self.signature, _SIGNED_PREFIX + self.text)
        except (InvalidSignature, ValueError):
            return False
        return True


def link(seq: int, previous: str, event: bytes) -> Entry:
    return Entry(seq, hashlib.sha256(b"%d %b %b" % (seq, previous.encode(), event)).hexdigest(), event)


def parse(line: bytes) -> Entry | Signed | None:
    if found := _ENTRY.fullmatch(line):
        return Entry(int(found[1]), found[2].decode(), found[3])
    if found := _SEAL.fullmatch(line):
        try:
            return Signed(
                msgspec.json.decode(found[1], type=Seal), found[1], bytes.fromhex(found[2].decode())
            )
        except (msgspec.DecodeError, ValueError, RecursionError):
            return None
    return None


def public_keys(keyring: Keyring) -> list[str]:
    """The one that signs comes first."""
    keys = (Ed25519PrivateKey.from_private_bytes(seed).public_key() for seed in keyring.derive(_PURPOSE))
    return [f"ed25519:{key.public_bytes_raw().hex()}" for key in keys]


def seal_line(
    keyring: Keyring, segment: int, seq: int, hash: str, at: float, *, closing: bool = False
) -> bytes:
    key, *former = public_keys(keyring)
    text = msgspec.json.encode(
        Seal(
            format=FORMAT, segment=segment, seq=seq, hash=hash, at=at, key=key, former=former, closing=closing
        )
    )
    signature = Ed25519PrivateKey.from_private_bytes(keyring.derive(_PURPOSE)[0]).sign(_SIGNED_PREFIX + text)
    return b'{"seal":%b,"signature":"%b"}' % (text, signature.hex().encode())


def segment_name(number: int) -> str:
    return f"audit/v1/{number // 1000:06}/{number:09}.jsonl"

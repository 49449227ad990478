"""A WebAuthn assertion as the record keeps it. The service and `audit verify` check it in the same way."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from msgspec import Struct

from handraise.util import exact_json


class NotVerified(Exception):
    pass


class Statement(Struct, frozen=True):
    """What a person is asked to sign."""

    origin: str
    nonce: str
    lines: list[str]

    def challenge(self, person: str) -> str:
        return exact_json.digest([self.origin, person, self.nonce, self.lines])


class Assertion(Statement, frozen=True):
    """In hex, since the masking of the record could take base64 for a token."""

    passkey: str
    client_data: str
    authenticator_data: str
    proof: str


def site_of(origin: str) -> str:
    """The relying party's id."""
    return urlsplit(origin).hostname or ""


@contextmanager
def verifying() -> Iterator[None]:
    """`webauthn` lets the errors of the libraries below it through, so this catches every kind."""
    try:
        yield
    except Exception as error:
        raise NotVerified(str(error)) from error


def read_assertion(statement: Statement, sent: str) -> Assertion:
    """`sent` is the browser's credential, as JSON."""
    from webauthn.helpers import parse_authentication_credential_json

    with verifying():
        credential = parse_authentication_credential_json(sent)
    said = credential.response
    parts = (credential.raw_id, said.client_data_json, said.authenticator_data, said.signature)
    return Assertion(statement.origin, statement.nonce, statement.lines, *(each.hex() for each in parts))


def verify(assertion: Assertion, person: str, public_key: str, sign_count: int = 0) -> int:
    """The passkey's new count of signatures. Its holder must have unlocked it, with a PIN or a finger."""
    from webauthn import verify_authentication_response
    from webauthn.helpers import bytes_to_base64url
    from webauthn.helpers.structs import AuthenticationCredential, AuthenticatorAssertionResponse

    with verifying():
        parts = (assertion.client_data, assertion.authenticator_data, assertion.proof)
        name, response = (
            bytes.fromhex(assertion.passkey),
            AuthenticatorAssertionResponse(*map(bytes.fromhex, parts)),
        )
        return verify_authentication_response(
            credential=AuthenticationCredential(bytes_to_base64url(name), name, response),
            expected_challenge=bytes.fromhex(assertion.challenge(person)),
            expected_rp_id=site_of(assertion.origin),
            expected_origin=assertion.origin,
            credential_public_key=bytes.fromhex(public_key),
            credential_current_sign_count=sign_count,
            require_user_verification=True,
        ).new_sign_count

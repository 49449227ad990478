"""Microsoft 365, which takes no password."""

import pytest
from pydantic import ValidationError

from handraise.connectors.base import DeliveryError
from tests.connectors.samples import connect, parcel
from tests.fakes.entra import FakeEntra
from tests.fakes.smtp import FakeSmtp


@pytest.fixture
def microsoft():
    with FakeEntra() as entra, FakeSmtp() as smtp:
        smtp.tokens = entra.tokens
        yield smtp, smtp.settings() | {"username": None, "password": None, "oauth": entra.settings()}


def test_one_token_serves_many_mails_and_a_revoked_one_is_replaced(microsoft):
    smtp, settings = microsoft
    connector = connect("email", settings)
    for _ in range(2):
        connector.send(parcel())
    assert len(smtp.tokens) == 1
    smtp.tokens.clear()
    connector.send(parcel())
    assert len(smtp.mails) == 3 and all(mail.encrypted for mail in smtp.mails)
    assert connector.traits.per_connector * 60 + connector.traits.burst <= 30


def test_each_refusal_names_its_fix_and_no_secret(microsoft):
    smtp, settings = microsoft
    for wrong, advice in [
        (smtp.settings(), "or `oauth`"),
        (settings | {"oauth": settings["oauth"] | {"client_secret": "its-id"}}, "Value, not its ID"),
        (settings | {"username": "other@example.com"}, "SMTP.SendAsApp"),
    ]:
        with pytest.raises(DeliveryError, match=advice) as failure:
            connect("email", wrong).send(parcel())
        assert not failure.value.retryable
        assert not any(secret in str(failure.value) for secret in ["its-id", *smtp.tokens])


def test_no_credential_may_travel_unencrypted(microsoft):
    _, settings = microsoft
    for wrong in ({"security": "none"}, {"oauth": settings["oauth"] | {"authority": "http://login.example"}}):
        with pytest.raises(ValidationError, match=r"starttls or tls|use https"):
            connect("email", settings | wrong)

"""An SMTP session with verified TLS, and what each failure means."""

import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial

from handraise.connectors.access_token import AccessToken
from handraise.connectors.base import DeliveryError, TooLarge
from handraise.connectors.email.settings import EmailSettings, OAuth
from handraise.connectors.entra import fetch_token

TIMEOUT = 20.0
_OAUTH_FIX = (
    "grant the app SMTP.SendAsApp, register its service principal in Exchange with access to the mailbox, "
    "and turn on Authenticated SMTP for that mailbox"
)


def _fetch_token(app: OAuth) -> tuple[str, float]:
    keys = "oauth.tenant_id", "oauth.client_id", "oauth.client_secret"
    return fetch_token(app.authority, app.tenant_id, app.client_id, app.client_secret, app.scope, keys=keys)


class _TokenRefused(DeliveryError):
    pass


class Smtp:
    def __init__(self, settings: EmailSettings) -> None:
        self._settings = settings
        self.where = f"{settings.host}:{settings.smtp_port}"
        self._token = settings.oauth and AccessToken(
            partial(_fetch_token, settings.oauth), lambda error: isinstance(error, _TokenRefused)
        )

    @contextmanager
    def session(self) -> Iterator[smtplib.SMTP]:
        """Connected, encrypted and signed in. Whatever fails inside becomes a DeliveryError."""
        settings = self._settings
        try:
            with closing(self._connect()) as server:
                if settings.security == "starttls":
                    server.starttls(context=self._trust)
                server.ehlo_or_helo_if_needed()
                if self._token:
                    self._token.use(partial(self._present, server))
                elif settings.username and settings.password:
                    server.login(settings.username, settings.password.get_secret_value())
                yield server
                # The mail is accepted by now, so a bad goodbye must not cause a second one.
                with suppress(OSError):
                    server.quit()
        except OSError as error:
            raise self._explain(error) from None

    def _present(self, server: smtplib.SMTP, token: str) -> None:
        user = self._settings.username or self._settings.sender.addr_spec

        def answer(challenge: bytes | None = None) -> str:
            # A challenge with text in it is the reason for a refusal, and wants an empty answer.
            return "" if challenge else f"user={user}\1auth=Bearer {token}\1\1"

        try:
            # The token is longer than a command may be, so it follows on a line of its own.
            server.auth("XOAUTH2", answer, initial_response_ok=False)
        except smtplib.SMTPAuthenticationError as error:
            refusal = self._refusal(error.smtp_code, error.smtp_error, _OAUTH_FIX)
            raise (refusal if refusal.retryable else _TokenRefused(str(refusal), retryable=False)) from None

    def _connect(self) -> smtplib.SMTP:
        settings = self._settings
        # Left to itself, smtplib looks this machine's name up in the DNS, which can take seconds.
        us = settings.sender.domain
        if settings.security == "tls":
            return smtplib.SMTP_SSL(
                settings.host, settings.smtp_port, us, timeout=TIMEOUT, context=self._trust
            )
        return smtplib.SMTP(settings.host, settings.smtp_port, us, timeout=TIMEOUT)

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        # smtplib's own context checks neither the certificate nor the name in it.
        return ssl.create_default_context(cafile=self._settings.ca_file)

    def _explain(self, error: OSError) -> DeliveryError:
        def lasting(cause: str) -> DeliveryError:
            return DeliveryError(f"{self.where} {cause}", retryable=False)

        match error:
            case ssl.SSLCertVerificationError():
                return lasting(
                    f"has a certificate that is not trusted ({error.verify_message}): set `host` to the name "
                    "in it, and `ca_file` if your own authority issued it"
                )
            case ssl.SSLError(reason="WRONG_VERSION_NUMBER" | "RECORD_LAYER_FAILURE"):
                return lasting("does not speak TLS from the first byte: set `security: starttls`")
            case ssl.SSLError(library="X509"):
                return DeliveryError("ca_file holds no certificate: it must be in PEM form", retryable=False)
            case smtplib.SMTPNotSupportedError():
                return lasting(f"lacks what this mail needs ({error}): check `port` and `security`")
            case smtplib.SMTPRecipientsRefused():
                ((address, (code, said)),) = error.recipients.items()
                return self._refusal(
                    code, said, f"check the address {address}, and that the server relays to it"
                )
            case smtplib.SMTPAuthenticationError():
                fix = "check username and password; hosted mailboxes want an app password, or `oauth`"
                return self._refusal(error.smtp_code, error.smtp_error, fix)
            case smtplib.SMTPResponseException(smtp_code=552):
                return TooLarge(f"{self.where} finds the mail too large")
            case smtplib.SMTPResponseException():
                fix = "check that this account may send as `from`, and whether it needs username and password"
                return self._refusal(error.smtp_code, error.smtp_error, fix)
        return DeliveryError(
            f"{self.where} could not be reached ({error}): if this lasts, check host, port and security",
            retryable=True,
        )

    def _refusal(self, code: int, said: bytes | str, fix: str) -> DeliveryError:
        text = " ".join((said.decode(errors="replace") if isinstance(said, bytes) else said).split())
        message = f"{self.where} answered {code} {text[:200]}"
        return DeliveryError(message if code < 500 else f"{message}: {fix}", retryable=code < 500)

"""A real SMTP server (aiosmtpd) with a certificate from a throwaway authority, and the mail it received."""

import asyncio
import logging
import re
import ssl
import tempfile
from email import message_from_bytes, policy
from pathlib import Path

import trustme
from aiosmtpd.smtp import SMTP, AuthResult

from tests.fakes.server import Server
from tests.fakes.waiting import eventually

logging.getLogger("mail.log").setLevel(logging.CRITICAL)


class _Smtp(SMTP):
    line_length_limit = 12288  # of an answer in AUTH, by RFC 4954


class Mail:
    buttons = ()

    def __init__(self, envelope, encrypted):
        self.raw = envelope.original_content
        self.recipients = list(envelope.rcpt_tos)
        self.encrypted = encrypted
        self.message = message_from_bytes(self.raw.replace(b"\r\n", b"\n"), policy=policy.default)
        self.subject = str(self.message["Subject"])
        self.text = self.message.get_body(["plain"]).get_content()
        html = self.message.get_body(["html"])
        self.html = html.get_content() if html else ""
        self.links = re.findall(r"https?://\S+", self.text)
        self.link = self.links[0] if self.links else None
        shown = [
            p for p in self.message.walk() if p["Content-ID"] and f"cid:{p['Content-ID'][1:-1]}" in self.html
        ]
        self.picture = shown[0].get_content() if shown else None
        self.has_picture = self.picture is not None

    def __repr__(self):
        return f"<Mail to {self.recipients}: {self.subject!r} {self.text!r}>"


class FakeSmtp(Server):
    """Insists on TLS and a login unless `security="none"`. `fail` also takes a reply, such as "550 No"."""

    USERNAME, PASSWORD = "bot", "stand-in-password"

    def __init__(self, security="starttls", certificate_for="127.0.0.1", size_limit=10_000_000):
        self.security = security
        self.mails = []  # as received; `cards` drops copies by Message-ID, as a mailbox does
        self.unknown = set()  # addresses to refuse
        self.tokens = None  # with a list, it is Microsoft 365: these sign in, and no password does
        self._size_limit = size_limit
        self._folder = tempfile.TemporaryDirectory()
        self.ca_file = Path(self._folder.name, "ca.pem")
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(certificate_for).configure_cert(self._tls)
        super().__init__([])

    def settings(self, mode=None):
        settings = {
            "host": "127.0.0.1",
            "port": self.port,
            "security": self.security,
            "from": "bot@example.com",
        }
        if self.security != "none":
            settings |= {"username": self.USERNAME, "password": self.PASSWORD, "ca_file": str(self.ca_file)}
        return settings

    def cards(self, to=None):
        first = {}
        for mail in self.mails:
            if to is None or to in mail.recipients:
                first.setdefault(mail.message["Message-ID"], mail)
        return list(first.values())

    def expect_card(self, to=None, containing="", timeout=30):
        """The newest such mail."""
        return eventually(
            lambda: next((mail for mail in reversed(self.cards(to)) if containing in mail.text), None),
            timeout,
            lambda: f"a mail to {to} with {containing!r} among {self.mails}",
        )

    def private_texts(self, address):
        return [mail.text for mail in self.cards(address)]

    def close(self):
        super().close()
        self._folder.cleanup()

    async def auth_XOAUTH2(self, server, arguments):
        assert len(arguments) == 1, "a token does not fit in a command"
        given = await server.challenge_auth("")
        right = [f"user=bot@example.com\1auth=Bearer {token}\1\1".encode() for token in self.tokens or []]
        return AuthResult(success=given in right, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if max(map(len, envelope.original_content.splitlines())) > 998:
            return "500 Line too long"
        kind = self.faults.take("DATA")
        if kind == "slow":
            await asyncio.sleep(self.faults.slow_seconds)
        if kind in (None, "slow", "after_accepting"):
            self.mails.append(Mail(envelope, server.transport.get_extra_info("ssl_object") is not None))
        if kind in ("down", "after_accepting"):
            server.transport.abort()
        replies = {"429": "450 4.2.1 Too fast", "5xx": "451 4.3.0 Try later"}
        return "250 Queued" if kind in (None, "slow", "down", "after_accepting") else replies.get(kind, kind)

    def _session(self):
        def authenticate(server, session, envelope, mechanism, given):
            right = (given.login.decode(), given.password.decode()) == (self.USERNAME, self.PASSWORD)
            return AuthResult(success=right and self.tokens is None, handled=False)

        starttls = self.security == "starttls"
        return _Smtp(
            self,
            hostname="stand-in",
            data_size_limit=self._size_limit,
            enable_SMTPUTF8=True,
            tls_context=self._tls if starttls else None,
            require_starttls=starttls,
            authenticator=authenticate,
            auth_required=starttls,
            auth_require_tls=self.security != "tls",  # aiosmtpd does not notice TLS from the first byte
        )

    async def _start(self, routes, port):
        tls = self._tls if self.security == "tls" else None
        self._listener = await self.loop.create_server(self._session, "127.0.0.1", port, ssl=tls)
        return self._listener.sockets[0].getsockname()[1]

    async def _stop(self):
        self._listener.close()
        await self._cancel_tasks()

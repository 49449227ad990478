import re
from email.headerregistry import Address
from email.utils import getaddresses
from typing import Annotated, Literal, Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from handraise.connectors.base import ConnectorSettings
from handraise.connectors.entra import AUTHORITY
from handraise.connectors.rest import SecureUrl
from handraise.engine.rule import Settings

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_MAILBOX = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w-]+(?:\.[\w-]+)*")


def mailbox(text: str, name: str = "") -> Address:
    """Exactly one address. A comma or a line break could otherwise add a recipient."""
    if not _MAILBOX.fullmatch(text := text.strip()) or "=?" in text:
        raise ValueError(f"{text!r} is not one email address; write it like mei@example.com")
    user, _, domain = text.partition("@")
    return Address(name, user, domain.encode("idna").decode())


class OAuth(Settings):
    """An app of Microsoft Entra that may send as the mailbox."""

    tenant_id: Annotated[str, Field(pattern=r"^[\w.-]+$")]
    client_id: Annotated[str, Field(min_length=1)]
    client_secret: Annotated[SecretStr, Field(min_length=1)]
    authority: SecureUrl = AUTHORITY
    scope: str = "https://outlook.office365.com/.default"


class EmailSettings(ConnectorSettings):
    host: Annotated[str, Field(min_length=1)]
    port: Annotated[int, Field(gt=0, lt=65536)] | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    from_: Annotated[str, Field(alias="from")]
    username: str | None = None
    password: SecretStr | None = None
    oauth: OAuth | None = None
    ca_file: FilePath | None = None

    @property
    def smtp_port(self) -> int:
        return self.port or _PORTS[self.security]

    @property
    def sender(self) -> Address:
        return _sender(self.from_)

    @field_validator("from_")
    @classmethod
    def _is_one_sender(cls, text: str) -> str:
        _sender(text)
        return text

    @field_validator("host")
    @classmethod
    def _is_a_bare_host(cls, host: str) -> str:
        if "/" in host or host.count(":") == 1:
            raise ValueError("write only the server's name, like smtp.example.com; `port` has its own key")
        return host.strip()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.oauth and (self.password or self.security == "none"):
            raise ValueError("with oauth, leave password out, and set security to starttls or tls")
        if not self.oauth and (self.username is None) != (self.password is None):
            raise ValueError("give both username and password, or neither")
        if self.password and not f"{self.username}{self.password.get_secret_value()}".isascii():
            raise ValueError("username and password must be ASCII; make an app password")
        if self.password and self.security == "none":
            raise ValueError("the password would travel unencrypted; set security to starttls or tls")
        if self.port == 465 and self.security != "tls":
            raise ValueError("port 465 speaks TLS from the first byte; set `security: tls`")
        return self


def _sender(text: str) -> Address:
    found = getaddresses([text])
    if len(found) != 1 or not text.strip().isprintable():
        raise ValueError("this is not one sender; write it like Approvals <bot@example.com>")
    name, address = found[0]
    return mailbox(address or text, name or "Handraise")

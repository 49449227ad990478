"""How an entry says to sign in, and where the gateway keeps what is secret."""

from pathlib import Path
from typing import Literal

from msgspec import Struct


class OAuth(Struct, frozen=True, rename="camel"):
    client_id: str | None = None
    client_secret: str | None = None
    grant_type: Literal["authorization_code", "client_credentials"] = "authorization_code"
    issuer: str | None = None
    scopes: str | list[str] = ""
    auth_method: Literal["client_secret_basic", "client_secret_post"] = "client_secret_basic"
    callback_port: int = 0

    @property
    def is_machine(self) -> bool:
        return self.grant_type == "client_credentials"

    @property
    def scope(self) -> str | None:
        return (self.scopes if isinstance(self.scopes, str) else " ".join(self.scopes)) or None


def private_folder() -> Path:
    from platformdirs import user_state_path

    return user_state_path("handraise") / "gateway"

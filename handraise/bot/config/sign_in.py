"""The `sign_in:` section of the config."""

from urllib.parse import urlsplit

from pydantic import SecretStr, field_validator

from handraise.engine.rule import Duration, Names, Settings


class OidcSettings(Settings):
    issuer: str
    client_id: str
    client_secret: SecretStr
    label: str = "SSO"
    claim: str = "email"
    require_verified_email: bool = True
    accounts: dict[str, str] = {}  # person -> the value of `claim` for them

    @field_validator("issuer")
    @classmethod
    def _is_encrypted(cls, issuer: str) -> str:
        address = urlsplit(issuer)
        is_local = address.scheme == "http" and address.hostname in ("localhost", "127.0.0.1", "::1")
        if not (is_local or (address.scheme == "https" and address.hostname)) or "/.well-known/" in issuer:
            raise ValueError("give the provider's issuer URL, like https://accounts.google.com")
        return issuer

    @field_validator("accounts")
    @classmethod
    def _are_distinct(cls, accounts: dict[str, str]) -> dict[str, str]:
        if len(set(accounts.values()) - {""}) < len(accounts):
            raise ValueError("give each person an account of their own")
        return accounts


class SignInSettings(Settings):
    oidc: OidcSettings | None = None
    links_via: Names | None = None
    help: str = ""  # shown on the sign-in page
    link_lifetime: Duration = 900
    session_lifetime: Duration = 7 * 86400

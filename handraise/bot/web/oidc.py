"""OpenID Connect's code flow, with PKCE."""

from functools import lru_cache
from typing import Any

from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client
from msgspec import Struct

from handraise.bot.config.sign_in import OidcSettings


class ProviderError(Exception):
    pass


class Attempt(Struct, frozen=True):
    """What the browser keeps, encrypted, while it is away at the provider."""

    state: str
    nonce: str
    code_verifier: str
    next_path: str


class _Provider(OAuth2Mixin, OpenIDMixin, BaseApp):  # type: ignore[misc]
    client_cls = OAuth2Client


@lru_cache(maxsize=1)
def _provider(settings: OidcSettings) -> Any:
    return _Provider(
        FrameworkIntegration("oidc"),
        client_id=settings.client_id,
        client_secret=settings.client_secret.get_secret_value(),
        server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256", "timeout": 10},
    )


# Authlib lets the errors of its HTTP and JOSE libraries through, so both steps catch every kind.


def begin(settings: OidcSettings, callback: str, next_path: str) -> tuple[str, Attempt]:
    """Where to send the browser."""
    try:
        started = _provider(settings).create_authorization_url(callback)
    except Exception as error:
        raise ProviderError(repr(error)) from error
    return started["url"], Attempt(started["state"], started["nonce"], started["code_verifier"], next_path)


def finish(settings: OidcSettings, callback: str, attempt: Attempt, code: str) -> dict[str, Any]:
    """The verified claims."""
    provider = _provider(settings)
    try:
        token = provider.fetch_access_token(callback, code=code, code_verifier=attempt.code_verifier)
        claims = token["userinfo"] = dict(provider.parse_id_token(token, attempt.nonce))
        # Some providers keep the ID token bare.
        return claims if settings.claim in claims else dict(provider.userinfo(token=token))
    except Exception as error:
        raise ProviderError(repr(error)) from error

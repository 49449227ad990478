"""OpenID Connect's code flow, with PKCE."""

from functools import lru_cache
from typing import Any

from msgspec import Struct
from pydantic import SecretStr

from handraise.bot.config.sign_in import OidcSettings
from handraise.util.proxies import proxied

# Entra never sends the first. Its optional claim says that the owner of the address's domain is verified.
_VERIFIED = ("email_verified", "xms_edov")
# How old a login may be to count as fresh. The provider is asked for a younger one, which leaves time to act.
FRESH_SECONDS, _MAX_AGE = 600, 60
_CLOCK_SKEW = 120


class ProviderError(Exception):
    pass


class Attempt(Struct, frozen=True):
    """What the browser keeps, encrypted, while it is away at the provider."""

    state: str
    nonce: str
    code_verifier: str
    next_path: str


@lru_cache(maxsize=1)
def _provider(issuer: str, client_id: str, client_secret: SecretStr) -> Any:
    # Loaded only where there is a provider.
    import httpx2
    from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
    from authlib.integrations.httpx_client import OAuth2Client

    class Client(OAuth2Client):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, transport=proxied(httpx2.HTTPTransport), **options)

    class Provider(OAuth2Mixin, OpenIDMixin, BaseApp):  # type: ignore[misc]
        client_cls = Client

    return Provider(
        FrameworkIntegration("oidc"),
        client_id=client_id,
        client_secret=client_secret.get_secret_value(),
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256", "timeout": 10},
    )


def _provider_of(settings: OidcSettings) -> Any:
    return _provider(settings.issuer, settings.client_id, settings.client_secret)


# Authlib lets the errors of its HTTP and JOSE libraries through, so both steps catch every kind.


def begin(settings: OidcSettings, callback: str, next_path: str, *, fresh: bool) -> tuple[str, Attempt]:
    """Where to send the browser. With `fresh`, a session at the provider is not enough."""
    more = {"max_age": _MAX_AGE} if fresh else {}
    try:
        started = _provider_of(settings).create_authorization_url(callback, **more)
    except Exception as error:
        raise ProviderError(repr(error)) from error
    return started["url"], Attempt(started["state"], started["nonce"], started["code_verifier"], next_path)


def finish(settings: OidcSettings, callback: str, attempt: Attempt, code: str) -> dict[str, Any]:
    """The verified claims."""
    provider = _provider_of(settings)
    try:
        token = provider.fetch_access_token(callback, code=code, code_verifier=attempt.code_verifier)
        claims = dict(provider.parse_id_token(token, attempt.nonce))
        if _is_enough(settings, claims):
            return claims
        # Okta, among others, keeps the ID token thin when it gives an access token too.
        profile = dict(provider.userinfo(token=token))
    except Exception as error:
        raise ProviderError(repr(error)) from error
    if profile.get("sub") != claims["sub"]:
        raise ProviderError("userinfo describes another `sub` than the ID token")
    # Userinfo vouches for the address that it gives, so the two are never mixed.
    vouched = {name: profile.get(name) for name in ("email", *_VERIFIED)} if "email" in profile else {}
    return profile | claims | vouched


def _is_enough(settings: OidcSettings, claims: dict[str, Any]) -> bool:
    needs_word = settings.claim == "email" and settings.require_verified_email
    return settings.claim in claims and (not needs_word or any(name in claims for name in _VERIFIED))


def authenticated_at(claims: dict[str, Any], now: float) -> float:
    """When the person last logged in at the provider, or 0. A token's own age says nothing of that."""
    at = claims.get("auth_time")
    return min(at, now) if isinstance(at, int | float) and at <= now + _CLOCK_SKEW else 0


def has_verified_email(claims: dict[str, Any]) -> bool:
    return any(str(claims.get(name)).lower() in ("true", "1") for name in _VERIFIED)

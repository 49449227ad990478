"""Verifies that a callback comes from the Bot Connector, for this app and this tenant."""

import math
import threading
import time
from collections.abc import Mapping

from joserfc import jws, jwt
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey

from handraise.connectors.base import DeliveryError
from handraise.connectors.rest import Json, json_in, request
from handraise.connectors.teams.api import Api
from handraise.connectors.teams.inbound import Activity
from handraise.connectors.teams.settings import TeamsSettings
from handraise.util.problem import Problem

ISSUER = "https://api.botframework.com"

_LEEWAY = 300
_KEYS_LAST = 86_400
# Anyone can name an unknown key, so that must not make a call each time.
_BETWEEN_FETCHES, _AFTER_A_FAILURE = 300, 2
_FETCH_SECONDS = 5  # Teams waits 10 s for a click's answer
# Microsoft's headers have fields of their own.
_REGISTRY = jws.JWSRegistry(algorithms=["RS256"], strict_check_header=False)


class Verifier:
    def __init__(self, api: Api, settings: TeamsSettings) -> None:
        self._api, self._settings = api, settings
        self._keys: dict[str, Json] = {}
        self._fetched_at = self._next_fetch = -math.inf
        self._failure: DeliveryError | None = None
        self._lock = threading.Lock()

    def claims(self, headers: Mapping[str, str]) -> Json:
        """Of the bearer token. Raises a Problem unless it is good."""
        scheme, _, token = headers.get("authorization", "").partition(" ")
        try:
            key = self._key(jws.extract_compact(token.encode(), registry=_REGISTRY).headers()["kid"])
            if (
                scheme.lower() != "bearer"
                or key is None
                or "msteams" not in key.get("endorsements", ["msteams"])
            ):
                raise _forged()
            public = RSAKey.import_key({"kty": "RSA", "n": key["n"], "e": key["e"]})
            claims = jwt.decode(token, public, registry=_REGISTRY).claims
            jwt.JWTClaimsRegistry(
                leeway=_LEEWAY,
                iss={"essential": True, "value": ISSUER},
                aud={"essential": True, "value": self._settings.app_id},
                exp={"essential": True},
            ).validate(claims)
        except (JoseError, ValueError, KeyError, TypeError, AttributeError):
            raise _forged() from None
        return claims

    def check(self, claims: Json, activity: Activity) -> None:
        if not activity.service_url or str(claims.get("serviceurl")).rstrip(
            "/"
        ) != activity.service_url.rstrip("/"):
            raise _forged()
        # On another channel, such as Web Chat, the sender says who they are.
        if activity.channel_id != "msteams" or activity.tenant != self._settings.tenant_id:
            raise Problem(
                403, "other_tenant", "This bot takes only messages from Teams, in the tenant `tenant_id`."
            )

    def fetch_keys(self) -> dict[str, Json]:
        response = request(
            self._api.http,
            "Microsoft",
            "GET",
            str(self._settings.keys_url),
            setting="keys_url",
            timeout=_FETCH_SECONDS,
        )
        if not (keys := {each["kid"]: each for each in json_in(response).get("keys", [])}):
            message = f"{self._settings.keys_url.host} gave no signing keys (HTTP {response.status_code})."
            raise DeliveryError(message, retryable=True)
        return keys

    def _key(self, id: str) -> Json | None:
        if id in self._keys and time.monotonic() - self._fetched_at < _KEYS_LAST:
            return self._keys[id]
        with self._lock:
            if (now := time.monotonic()) >= self._next_fetch:
                try:
                    self._keys, self._failure = self.fetch_keys(), None
                    self._fetched_at, self._next_fetch = now, now + _BETWEEN_FETCHES
                except DeliveryError as error:
                    self._failure, self._next_fetch = error, time.monotonic() + _AFTER_A_FAILURE
            if self._failure and id not in self._keys:
                raise Problem(503, "unavailable", f"The callback cannot be verified. {self._failure}")
            return self._keys.get(id)


def _forged() -> Problem:
    return Problem(
        401,
        "bad_signature",
        "The callback has no current token from the Bot Connector for this app."
        " Check app_id and this server's clock.",
    )

"""The token with which an app signs in to Microsoft as itself: for mail, for Teams and for Graph."""

from pydantic import HttpUrl, SecretStr

from handraise.connectors.base import DeliveryError
from handraise.connectors.rest import TIMEOUT, http_client, json_in, request

AUTHORITY = HttpUrl("https://login.microsoftonline.com")

_FIXES = {
    7000215: "copy the secret's Value, not its ID, to {secret}",
    7000222: "the secret has expired; make another under Certificates & secrets",
    700016: "check {client} and {tenant}",
    90002: "check {tenant}",
}


def fetch_token(
    authority: HttpUrl, tenant: str, client: str, secret: SecretStr, scope: str, *, keys: tuple[str, str, str]
) -> tuple[str, float]:
    """`keys` are the config's names for the tenant, the client and the secret."""
    form = {
        "grant_type": "client_credentials",
        "client_id": client,
        "client_secret": secret.get_secret_value(),
        "scope": scope,
    }
    with http_client(TIMEOUT, str(authority)) as http:
        reply = request(
            http, "Microsoft Entra", "POST", f"/{tenant}/oauth2/v2.0/token", setting="authority", data=form
        )
    body = json_in(reply)
    if reply.is_success and {"access_token", "expires_in"} <= body.keys():
        return body["access_token"], float(body["expires_in"])
    if "error" not in body:
        message = f"{authority.host} gave no token (HTTP {reply.status_code}): check the network"
        raise DeliveryError(message, retryable=True)
    said = str(body.get("error_description") or body["error"]).splitlines()[0][:300]
    codes = body.get("error_codes", [])
    fix = next((_FIXES[code] for code in codes if code in _FIXES), "check {tenant}, {client} and {secret}")
    raise DeliveryError(
        f"{authority.host} refused the app ({said}): "
        + fix.format(tenant=keys[0], client=keys[1], secret=keys[2]),
        retryable=reply.status_code == 429 or reply.is_server_error,
    )

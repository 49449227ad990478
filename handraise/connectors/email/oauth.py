"""The token with which an app signs in to Microsoft 365's SMTP server."""

import httpx

from handraise.connectors.base import DeliveryError
from handraise.connectors.email.settings import OAuth
from handraise.connectors.rest import TIMEOUT, http_client

_FIXES = {
    7000215: "copy the secret's Value, not its ID, to oauth.client_secret",
    7000222: "the secret has expired; make another under Certificates & secrets",
    700016: "check oauth.client_id and oauth.tenant_id",
    90002: "check oauth.tenant_id",
}


def fetch_token(app: OAuth) -> tuple[str, float]:
    form = {
        "grant_type": "client_credentials",
        "client_id": app.client_id,
        "client_secret": app.client_secret.get_secret_value(),
        "scope": app.scope,
    }
    try:
        with http_client(TIMEOUT, str(app.authority)) as http:
            reply = http.post(f"/{app.tenant_id}/oauth2/v2.0/token", data=form)
        body = dict(reply.json())
        if reply.is_success:
            return body["access_token"], float(body["expires_in"])
    except (httpx.HTTPError, ValueError, TypeError, KeyError) as error:
        message = f"{app.authority.host} gave no token ({type(error).__name__}): check the network"
        raise DeliveryError(message, retryable=True) from None
    said = str(body.get("error_description") or body.get("error")).splitlines()[0][:300]
    fix = next((_FIXES[code] for code in body.get("error_codes", []) if code in _FIXES), "check `oauth`")
    raise DeliveryError(
        f"{app.authority.host} refused the app ({said}): {fix}",
        retryable=reply.status_code == 429 or reply.is_server_error,
    )

import re
from typing import Annotated

from pydantic import AfterValidator, Field, HttpUrl, SecretStr

from handraise.connectors.base import ConnectorSettings
from handraise.connectors.entra import AUTHORITY
from handraise.connectors.rest import SecureUrl

GUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def as_guid(text: str) -> str:
    if not GUID.fullmatch(text := text.strip().lower()):
        raise ValueError("this is a GUID, as on the app registration's Overview page")
    return text


class TeamsSettings(ConnectorSettings):
    app_id: Annotated[str, AfterValidator(as_guid)]
    app_secret: Annotated[SecretStr, Field(min_length=1)]
    tenant_id: Annotated[str, AfterValidator(as_guid)]
    service_url: SecureUrl = HttpUrl("https://smba.trafficmanager.net/teams")
    graph_url: SecureUrl = HttpUrl("https://graph.microsoft.com")
    authority: SecureUrl = AUTHORITY
    keys_url: SecureUrl = HttpUrl("https://login.botframework.com/v1/.well-known/keys")

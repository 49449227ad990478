"""Who PagerDuty says is on call."""

from datetime import UTC, datetime
from typing import NamedTuple

import httpx
import msgspec

from handraise.connectors.base import DeliveryError
from handraise.connectors.rest import http_client

_PAGE = 100
_MOST_ROWS = 10_000
_ADVICE = {
    401: "make a read-only key under Integrations > API Access Keys",
    403: "the key needs the scope oncalls.read",
    400: "check the id of the schedule or escalation policy",
}


class OnCall(NamedTuple):
    name: str  # the email address, where PagerDuty gives one
    level: int
    start: float
    end: float


class _User(msgspec.Struct):
    summary: str = ""
    email: str = ""


class _Row(msgspec.Struct):
    user: _User
    escalation_level: int
    start: datetime | None = None
    end: datetime | None = None


class _Page(msgspec.Struct):
    oncalls: list[_Row]
    more: bool = False


def fetch_oncalls(
    api_url: str, token: str, filters: dict[str, str], since: float, until: float
) -> list[OnCall]:
    headers = {"Authorization": f"Token token={token}", "Accept": "application/vnd.pagerduty+json;version=2"}
    window = {
        name: datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
        for name, at in (("since", since), ("until", until))
    }
    query = {**filters, **window, "include[]": "users", "time_zone": "UTC", "limit": str(_PAGE)}
    rows: list[_Row] = []
    for offset in range(0, _MOST_ROWS, _PAGE):
        try:
            with http_client(15) as http:
                response = http.get(
                    f"{api_url}/oncalls", params=query | {"offset": str(offset)}, headers=headers
                )
            if not response.is_success:
                advice = _ADVICE.get(response.status_code, "it is tried again in a few minutes")
                raise DeliveryError(f"PagerDuty answered {response.status_code}; {advice}", retryable=True)
            page = msgspec.json.decode(response.content, type=_Page)
        except (httpx.HTTPError, msgspec.DecodeError) as error:
            raise DeliveryError(
                f"PagerDuty gave no usable answer ({type(error).__name__})", retryable=True
            ) from None
        rows += page.oncalls
        if not page.more:
            break
    return [
        OnCall(
            row.user.email or row.user.summary,
            row.escalation_level,
            row.start.timestamp() if row.start else since,
            row.end.timestamp() if row.end else until,
        )
        for row in rows
    ]

"""Tells another program how a request stands, signed as Standard Webhooks specifies."""

import base64
import binascii
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from msgspec import Raw
from pydantic import HttpUrl, SecretStr, field_validator

from handraise.connectors.base import Connector, ConnectorSettings, DeliveryError, Parcel, Ref, Traits
from handraise.connectors.rest import post_json
from handraise.model.event import read_event
from handraise.util import exact_json

_FORMAT = 1
_OURS = "webhook-.*|host|content-length|transfer-encoding|connection"
_MAKE_ONE = 'make one with: echo "whsec_$(openssl rand -base64 32)"'


class WebhookSettings(ConnectorSettings):
    url: HttpUrl
    secret: SecretStr
    previous_secret: SecretStr | None = None  # also signs, while the receiver moves to the new one
    headers: dict[str, SecretStr] = {}
    record: bool = False  # it gets every event of the record

    @field_validator("headers")
    @classmethod
    def _are_headers(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]{1,100}", name, re.ASCII) or re.fullmatch(_OURS, name.lower()):
                raise ValueError(f"{name!r} is no header's name, or Handraise sets that one itself")
            if not re.fullmatch(r"[ -~]{1,8000}", value.get_secret_value().strip()):
                raise ValueError(f"the value of {name} must be one line of ASCII, up to 8,000 characters")
        return headers

    @field_validator("secret", "previous_secret")
    @classmethod
    def _is_a_key(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is None:
            return None
        text = secret.get_secret_value().strip()
        try:
            key = base64.b64decode(text.removeprefix("whsec_"), validate=True)
        except (binascii.Error, ValueError):
            key = b""
        if not 24 <= len(key) <= 64:
            raise ValueError(f"a secret is whsec_ and then 24 to 64 random bytes in base64; {_MAKE_ONE}")
        return SecretStr(text)


class WebhookConnector(Connector):
    settings_type = WebhookSettings
    traits = Traits(
        personal=False,
        takes_address=False,
        interactive=False,
        wants_data=True,
        pictures=False,
        digests=False,
        per_destination=50.0,
        per_connector=50.0,
        burst=50,
        give_up_after=3 * 86_400.0,
    )

    def __init__(self, name: str, settings: WebhookSettings) -> None:
        super().__init__(name, settings)
        self._settings = settings

    def send(self, parcel: Parcel) -> Ref:
        return self.update({"sent": []}, parcel)

    def update(self, ref: Ref, parcel: Parcel) -> Ref:
        sent, events = list(ref["sent"]), list(_events(parcel))
        statuses = (n for n, (key, kind, _) in enumerate(events) if key in sent and kind != "commented")
        latest = max(statuses, default=0)
        for number, (key, kind, at) in enumerate(events):
            # A status is never sent after a later one.
            if key not in sent and (number >= latest or kind not in ("pending", "paused")):
                event = {"type": f"request.{kind}", "timestamp": at, "data": parcel.card.data}
                self._deliver(f"msg_{parcel.id}_{key}", exact_json.encode(event))
                sent.append(key)
        return {"format": _FORMAT, "sent": sent}

    @property
    def takes_record(self) -> bool:
        return self._settings.record

    def send_entry(self, seq: int, hash: str, event: bytes) -> None:
        found = read_event(event)
        body = {
            "type": f"record.{found.type if found else 'unreadable'}",
            "timestamp": datetime.fromtimestamp(found.at, UTC) if found else datetime.now(UTC),
            "data": {"seq": seq, "hash": hash, "event": found and Raw(event)},
        }
        self._deliver(f"rec_{seq}_{hash[:16]}", exact_json.encode(body))

    def _deliver(self, event_id: str, body: bytes) -> None:
        from standardwebhooks import Webhook

        settings, now = self._settings, datetime.now(UTC)
        secrets = [
            secret.get_secret_value() for secret in (settings.secret, settings.previous_secret) if secret
        ]
        headers = {
            **{name.lower(): value.get_secret_value().strip() for name, value in settings.headers.items()},
            "webhook-id": event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(Webhook(key).sign(event_id, now, body.decode()) for key in secrets),
        }
        answer = post_json(settings.url, body, headers)
        if 200 <= answer.status < 300:
            return
        message = f"{settings.url.host} answered the webhook with HTTP {answer.status}"
        if answer.status == 410:
            raise DeliveryError(f"{message} and wants no more: take it out of the config", retryable=False)
        if 300 <= answer.status < 400:
            message += ": redirects are not followed, so put the final address in `url`"
        elif answer.status in (400, 401, 403):
            message += ": check that both sides have the same secret, and their clocks"
        # Even a 4xx is tried again: it is often a receiver in the middle of a deployment.
        raise DeliveryError(message, retryable=True, retry_after=answer.retry_after)


def _events(parcel: Parcel) -> Iterator[tuple[str, str, Any]]:
    """Each event of the request so far, in order: its key, its type and its time."""
    request, times = parcel.card.data, Counter[str]()
    for status in parcel.statuses:
        times[key := f"{status.name}_{status.revision}"] += 1
        yield (
            key if times[key] == 1 else f"{key}_{times[key]}",
            status.name,
            datetime.fromtimestamp(status.at, UTC),
        )
    for comment in request.get("comments", ()):
        yield f"comment_{comment['id']}", "commented", comment["at"]
    if request["decision"] is None and not parcel.statuses:
        # An approval that the stop switch holds back reads as pending, though it never waited.
        yield f"{request['status']}_{request['revision']}", request["status"], request["created_at"]
    elif request["decision"] is not None:
        yield "decided", "decided", request["decision"]["at"]
        for purpose, claim in request["claims"].items():
            if claim["ok"] is not None:
                yield f"result_{purpose}", "result", datetime.now(UTC)
        if request["decision"].get("revoked_by"):
            yield "revoked", "revoked", datetime.now(UTC)
        if grant := request.get("grant"):
            yield "granted", "granted", grant["at"]
            if grant["ended_at"]:
                yield "grant_ended", "grant_ended", grant["ended_at"]
        if request["undo"] and request["undo"]["by"]:
            yield "undo", "undo_requested", datetime.now(UTC)

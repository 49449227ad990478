"""Pages through PagerDuty's Events API v2, and resolves the alert when the request closes."""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import HttpUrl, SecretStr, field_validator

from handraise.connectors.autolinks import inert
from handraise.connectors.base import (
    Connector,
    ConnectorSettings,
    Contact,
    DeliveryError,
    Finding,
    Parcel,
    Ref,
    Traits,
)
from handraise.connectors.card import Card, Fact
from handraise.connectors.rest import post_json
from handraise.util import exact_json

_FORMAT = 1
_SUMMARY_BYTES = 1024
_KEY_FIX = "copy the Integration Key from Services → your service → Integrations → Events API v2"


class PagerDutySettings(ConnectorSettings):
    routing_key: SecretStr
    # Depending on the service's urgency rules, a lower one may wake nobody.
    severity: Literal["critical", "error", "warning", "info"] = "critical"
    api_url: HttpUrl = HttpUrl("https://events.pagerduty.com")

    @field_validator("routing_key")
    @classmethod
    def _is_a_routing_key(cls, key: SecretStr) -> SecretStr:
        text = key.get_secret_value().strip()
        if len(text) != 32:
            raise ValueError(f"a routing key has 32 characters, and this has {len(text)}; {_KEY_FIX}")
        return SecretStr(text)


class PagerDutyConnector(Connector):
    settings_type = PagerDutySettings
    traits = Traits(
        personal=False,
        takes_address=False,
        interactive=False,
        pictures=False,
        digests=False,
        per_destination=2.0,
        per_connector=2.0,
    )

    def __init__(self, name: str, settings: PagerDutySettings) -> None:
        super().__init__(name, settings)
        self._settings = settings
        self._key = settings.routing_key.get_secret_value()
        self._key_digest = hashlib.sha256(self._key.encode()).hexdigest()[:12]
        self._url = HttpUrl(f"{str(settings.api_url).rstrip('/').removesuffix('/v2/enqueue')}/v2/enqueue")

    def send(self, parcel: Parcel) -> Ref:
        card = parcel.card
        ref = {"format": _FORMAT, "alert": f"handraise-{card.request_id}", "key": self._key_digest}
        if card.is_open:
            self._enqueue("trigger", ref["alert"], **_alert(card, self._settings.severity))
        elif parcel.tried_at is not None:
            self._enqueue("resolve", ref["alert"])
        return ref | {"resolved": not card.is_open}

    def update(self, ref: Ref, parcel: Parcel) -> Ref:
        # Never a second trigger: if someone has resolved the alert by hand, that would page them again.
        if parcel.card.is_open or ref["resolved"]:
            return ref
        if ref["key"] != self._key_digest:
            raise DeliveryError(
                f"routing_key has changed since the page, so resolve the alert {ref['alert']} in PagerDuty",
                retryable=False,
            )
        self._enqueue("resolve", ref["alert"])
        return ref | {"resolved": True}

    def diagnose(self, addresses: Sequence[str], contacts: Sequence[Contact]) -> list[Finding]:
        try:
            # PagerDuty drops a resolve for an alert that does not exist, so this pages nobody.
            self._enqueue("resolve", "handraise-doctor")
        except DeliveryError as error:
            return [Finding(False, "routing_key", str(error))]
        return [Finding(True, "routing_key", "PagerDuty takes events; only a test page shows who is woken")]

    def silent_click_advice(self) -> str:
        return "A page has no buttons. Its link opens the request's page, so public_url must work on a phone."

    def _enqueue(self, action: str, alert: object, **members: Any) -> None:
        event = {"routing_key": self._key, "event_action": action, "dedup_key": alert, **members}
        answer = post_json(self._url, exact_json.encode(event))
        if answer.status == 429:
            raise DeliveryError(
                "PagerDuty is rate-limiting", retryable=True, retry_after=answer.retry_after or 30
            )
        if answer.status >= 500 or answer.status == 408:
            raise DeliveryError(f"PagerDuty answered HTTP {answer.status}", retryable=True)
        if answer.status != 202:
            said = answer.body.decode(errors="replace").replace(self._key, "…")[:300]
            raise DeliveryError(
                f"PagerDuty answered HTTP {answer.status} {said}: check api_url, and {_KEY_FIX}",
                retryable=False,
            )


def _alert(card: Card, severity: str) -> dict[str, Any]:
    sections = {
        "about": [card.subtitle],
        "note": [line for line in (card.banner, card.warning) if line],
        "arguments": [_line(fact) for fact in card.facts],
        "details": [f"{passage.label}: {passage.text}" for passage in card.passages],
        "context": [_line(fact) for fact in card.context],
        "deciding": [line for line in (*card.footer, card.deadline) if line],
    }
    alert: dict[str, Any] = {
        "client": "Handraise",
        "payload": {
            "summary": inert(card.summary).encode()[:_SUMMARY_BYTES].decode(errors="ignore"),
            "source": "handraise",
            "severity": severity,
            "custom_details": {name: [*map(inert, lines)] for name, lines in sections.items() if lines},
        },
    }
    if card.url:
        alert |= {"client_url": card.url, "links": [{"href": card.url, "text": card.url_label}]}
    return alert


def _line(fact: Fact) -> str:
    return f"{fact.label}: {fact.value if fact.before is None else f'{fact.before} → {fact.value}'}"

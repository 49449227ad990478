"""The two ways in: signed HTTP and Socket Mode."""

import json
import logging
import threading
import time
from collections.abc import Mapping

from slack_bolt import App, BoltRequest
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk.signature import SignatureVerifier

from handraise.connectors.base import DeliveryError, HttpReply
from handraise.connectors.slack.api import APP_TOKEN_FIX, Api
from handraise.connectors.slack.payloads import MISSHAPEN
from handraise.core.problem import Problem

log = logging.getLogger(__name__)

_MAX_AGE = 300


def verify(secret: str, headers: Mapping[str, str], body: bytes) -> None:
    sent = headers.get("x-slack-request-timestamp", "")
    if sent.isdecimal() and abs(time.time() - float(sent)) > _MAX_AGE:
        raise Problem(
            401,
            "stale",
            "This callback's time is over 5 minutes off. If Slack sent it, set this server's clock.",
        )
    if not SignatureVerifier(secret).is_valid_request(body, headers):
        raise Problem(
            401,
            "bad_signature",
            "The signature does not match. If Slack sent this, copy the app's Signing Secret "
            "(Basic Information) to signing_secret.",
        )


def dispatch(app: App, headers: Mapping[str, str], body: bytes) -> HttpReply:
    try:
        response = app.dispatch(BoltRequest(body=body.decode(), headers=dict(headers)))
    except MISSHAPEN:
        raise _malformed("it cannot be parsed") from None
    if response.status == 409:
        raise Problem(409, "replayed", "This callback was handled before, and had no second effect.")
    if response.status != 200:
        if response.status in (400, 404):
            raise _malformed(response.body if response.status == 400 else "its type is unknown")
        return HttpReply(response.status)
    return HttpReply(200, response.body.encode())


def _malformed(why: str) -> Problem:
    return Problem(400, "malformed", f"This is not a Slack callback that Handraise handles: {why}.")


def hold_socket(app: App, api: Api, app_token: str, stop: threading.Event) -> None:
    handler = SocketModeHandler(app, app_token, web_client=api.client, ping_interval=5)
    handler.client.on_message_listeners.append(_note_other_listeners)
    try:
        # The SDK reconnects by itself, but only once it has been connected.
        pause = 1.0
        while not stop.is_set():
            try:
                with api.calling():
                    handler.connect()  # type: ignore[no-untyped-call]
                stop.wait()
            except DeliveryError as error:
                if not error.retryable:
                    raise DeliveryError(
                        f"Slack refused app_token: {APP_TOKEN_FIX}", retryable=False
                    ) from error
                log.warning("%s; trying again in %.0f s", error, pause)
                stop.wait(pause)
                pause = min(pause * 2, 30)
    finally:
        handler.close()  # type: ignore[no-untyped-call]


def _note_other_listeners(frame: str) -> None:
    if '"hello"' in frame and (count := json.loads(frame).get("num_connections", 1)) > 2:
        # A second one is normal for a moment, while Slack refreshes the connection.
        log.warning(
            "This Slack app has %d sockets open, and each click goes to just one. "
            "Every one of them must belong to a Handraise on the same Redis.",
            count,
        )

"""The two ways in: signed HTTP and Socket Mode."""

import asyncio
import json
import logging
import time
from collections.abc import Mapping

from slack_bolt import App, BoltRequest
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode.response import SocketModeResponse
from websockets.asyncio.client import ClientConnection

from handraise.connectors.base import DeliveryError, Front, HttpReply
from handraise.connectors.slack.api import APP_TOKEN_FIX, Api
from handraise.connectors.slack.payloads import MISSHAPEN
from handraise.connectors.sockets import Socket
from handraise.util.problem import Problem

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


def dispatch(app: App, front: Front, headers: Mapping[str, str], body: bytes) -> HttpReply:
    try:
        response = app.dispatch(
            BoltRequest(body=body.decode(), headers=dict(headers), context={"front": front})
        )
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


class SocketMode(Socket):
    platform = "Slack"

    def __init__(self, app: App, front: Front, api: Api, app_token: str) -> None:
        super().__init__()
        self._app, self._front, self._api, self._app_token = app, front, api, app_token

    def address(self) -> str:
        try:
            with self._api.calling() as slack:
                return str(slack.apps_connections_open(app_token=self._app_token)["url"])
        except DeliveryError as error:
            if error.retryable:
                raise
            raise DeliveryError(f"Slack refused app_token: {APP_TOKEN_FIX}", retryable=False) from error

    async def answer(self, connection: ClientConnection, frame: str | bytes) -> bool:
        envelope = json.loads(frame)
        # A second one is normal for a moment, while Slack refreshes the connection.
        if (count := envelope.get("num_connections", 1)) > 2:
            log.warning(
                "This Slack app has %d sockets open, and each click goes to just one. "
                "Every one of them must belong to a Handraise on the same Redis.",
                count,
            )
        if "envelope_id" in envelope:
            request = BoltRequest(
                mode="socket_mode", body=envelope["payload"], context={"front": self._front}
            )
            response = await asyncio.to_thread(self._app.dispatch, request)
            if response.status == 200:
                ack = SocketModeResponse(envelope["envelope_id"], json.loads(response.body or "null"))
                await connection.send(json.dumps(ack.to_dict()))
        return bool(envelope.get("type") == "disconnect")

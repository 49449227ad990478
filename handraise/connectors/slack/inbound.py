"""What Slack sends: clicks, submitted modals, typed words and visits to the Home tab.

Slack wants its answer within three seconds. So a listener only asks the bot, and every call back to
Slack runs afterwards in a thread of its own.
"""

import logging
import re
from collections.abc import Callable
from html import unescape
from typing import Any

import msgspec
from msgspec import Struct
from slack_bolt import App, BoltRequest, BoltResponse
from slack_bolt.authorization import AuthorizeResult

from handraise.connectors.background import reply_later
from handraise.connectors.base import DeliveryError, Front, Message, Press, Reply
from handraise.connectors.card import Card
from handraise.connectors.slack import views
from handraise.connectors.slack.api import Api, PictureNotReady
from handraise.connectors.slack.markup import Block, clip, paragraphs
from handraise.connectors.slack.payloads import MISSHAPEN, Click, Command, HomeVisit, Submission, Words
from handraise.connectors.slack.render import MESSAGE, VIEW, notification
from handraise.util.i18n import Phrase

log = logging.getLogger(__name__)

_DID_NOT_OPEN = Phrase("Slack did not open the form. Press the button again.")
_ANY = re.compile("")
_LEADING_MENTIONS = re.compile(r"^\s*(?:<@[^>]+>[\s:,]*)+")
# Slack turns a typed URL or address into <target|what was typed>.
_AUTOLINK = re.compile(r"<(?![@#!])([^|>]*)(?:\|([^>]*))?>")


class Origin(Struct, frozen=True, omit_defaults=True):
    """Where a button was pressed. A modal carries it along, since a submission does not say."""

    channel: str | None = None
    thread: str | None = None
    parcel: str | None = None
    response_url: str | None = None
    in_list: bool = False  # the answer to /handraise
    at_home: bool = False


def bolt_app(api: Api) -> App:
    """It serves every callback. Each brings its `Front`, as `front` in the request's context."""

    def listener(method: Callable[[Inbound, BoltRequest], BoltResponse]) -> Callable[..., BoltResponse]:
        return lambda request: method(Inbound(api, request.context["front"]), request)

    logger = _bolt_logger()
    app = App(
        # Unnamed, Bolt searches the stack, slowly. It sets the level of the logger of this name.
        name=logger.name,
        client=api.client,
        # With one workspace and one token there is nothing to look up while a click waits.
        authorize=lambda: AuthorizeResult(enterprise_id=None, team_id=None),
        process_before_response=True,
        request_verification_enabled=False,  # the connector does it, and says what was wrong
        ignoring_self_events_enabled=False,
        logger=logger,
    )
    app.block_action(_ANY)(listener(Inbound.clicked))
    app.view_submission(_ANY)(listener(Inbound.submitted))
    app.command(_ANY)(listener(Inbound.commanded))
    app.event("app_home_opened")(listener(Inbound.visited))
    app.event("app_mention")(listener(Inbound.typed))
    app.event("message")(listener(Inbound.typed))
    app.event(_ANY)(lambda: _ack())
    app.error(_failed)
    return app


class Inbound:
    def __init__(self, api: Api, front: Front) -> None:
        self._api = api
        self._front = front

    def clicked(self, request: BoltRequest) -> BoltResponse:
        click = msgspec.convert(request.body, Click)
        origin = _origin(click)
        reply = self._press(click.user.id, click.trigger_id, click.actions[0].value, origin, {})
        if reply.replayed:
            return _replayed(request)
        if reply.dialog:
            reply_later(self._open, click, origin, reply.dialog)
        elif click.view and (click.view.type == "modal" or not reply.ok):
            reply_later(self._notify_in_view, click, origin, reply)
        else:
            reply_later(self._follow_up, click.user.id, origin, reply.text)
        return _ack()

    def submitted(self, request: BoltRequest) -> BoltResponse:
        submission = msgspec.convert(request.body, Submission)
        view, account = submission.view, submission.user.id
        origin = msgspec.json.decode(view.private_metadata, type=Origin)
        inputs = {name: answer.text for name, block in view.state.values.items() for answer in block.values()}
        reply = self._press(account, submission.trigger_id, view.callback_id, origin, inputs)
        if reply.replayed:
            return _replayed(request)
        # Slack shows nothing at all for an error that names no control.
        if errors := {name: clip(error, 2000) for name, error in reply.errors.items() if name in inputs}:
            return _ack({"response_action": "errors", "errors": errors})
        if reply.dialog:
            shown = views.dialog(reply.dialog, view.private_metadata, None)
            return _ack({"response_action": "update", "view": shown})
        if not reply.ok:
            # On top of the form, so that going back finds what was typed.
            shown = views.notice(_said(reply), view.private_metadata)
            return _ack({"response_action": "push", "view": shown})
        reply_later(self._follow_up, account, origin, reply.text)
        return _ack({"response_action": "clear"})

    def commanded(self, request: BoltRequest) -> BoltResponse:
        # The answer goes to the response_url, where a replay of this callback cannot read it.
        command = msgspec.convert(request.body, Command)
        if not (text := _as_typed(command.text)):
            reply_later(self._list, command.user_id, command.response_url, False)
            return _ack()
        reply = self._front.message(Message(account=command.user_id, event_id=command.trigger_id, text=text))
        if reply.replayed:
            return _replayed(request)
        reply_later(self._follow_up, command.user_id, Origin(response_url=command.response_url), reply.text)
        return _ack()

    def visited(self, request: BoltRequest) -> BoltResponse:
        visit = msgspec.convert(request.body["event"], HomeVisit)
        if visit.tab == "home":
            reply_later(self._publish_home, visit.user)
        return _ack()

    def typed(self, request: BoltRequest) -> BoltResponse:
        event = request.body["event"]
        # An app can post in a person's name, and an edited message is no new answer.
        if (
            event.get("bot_id")
            or event.get("edited")
            or event.get("subtype") not in (None, "thread_broadcast")
        ):
            return _ack()
        words = msgspec.convert(event, Words)
        private = words.channel_type == "im"
        overheard = words.type == "message" and not private
        # One that mentions the bot arrives a second time, as an app_mention.
        bots = (f"<@{each.get('user_id')}>" for each in request.body.get("authorizations") or ())
        if overheard and (words.thread_ts is None or any(each in words.text for each in bots)):
            return _ack()
        reply = self._front.message(
            Message(
                account=words.user,
                event_id=f"{words.channel}:{words.ts}",
                text=_as_typed(words.text, overheard),
                address=None if private else words.channel,
                thread=words.thread_ts and f"{words.channel}:{words.thread_ts}",
                overheard=overheard,
            )
        )
        if reply.replayed:
            return _replayed(request)
        if reply.text:
            reply_later(self._answer_words, words, reply.text)
        return _ack()

    def _press(
        self, account: str, event_id: str, token: str, origin: Origin, inputs: dict[str, str]
    ) -> Reply:
        return self._front.press(
            Press(
                account=account,
                event_id=event_id,
                token=token,
                inputs=inputs,
                address=origin.channel,
                parcel_id=origin.parcel,
            )
        )

    # What follows runs after Slack has its answer.

    def _open(self, click: Click, origin: Origin, card: Card) -> None:
        try:
            try:
                self._show(click, views.dialog(card, _packed(origin), click.file_id))
            except PictureNotReady:
                self._show(click, views.dialog(card, _packed(origin), None))
        except DeliveryError:
            # Otherwise the button would seem dead.
            self._follow_up(click.user.id, origin, _DID_NOT_OPEN.text(card.locale))
            raise

    def _show(self, click: Click, view: Block) -> None:
        with self._api.calling() as slack:
            if click.view and click.view.type == "modal":
                slack.views_update(view_id=click.view.id, view=view)
            else:
                slack.views_open(trigger_id=click.trigger_id, view=view)

    def _notify_in_view(self, click: Click, origin: Origin, reply: Reply) -> None:
        self._show(click, views.notice(_said(reply), _packed(origin)))
        self._follow_up(click.user.id, origin, "")

    def _follow_up(self, account: str, origin: Origin, text: str) -> None:
        if origin.at_home:
            self._publish_home(account, text)
        elif origin.response_url and origin.in_list:
            self._list(account, origin.response_url, True, text)
        elif origin.response_url and text:
            thread = {"thread_ts": origin.thread} if origin.thread else {}
            self._respond(origin.response_url, text, _short(text), replace_original=False, **thread)

    def _list(self, account: str, response_url: str, again: bool, news: str = "") -> None:
        heading, cards = self._front.waiting(account)
        blocks = views.waiting_blocks(f"{news}\n\n{heading}".strip(), cards, MESSAGE)
        self._respond(response_url, heading, blocks, replace_original=again)

    def _publish_home(self, account: str, news: str = "") -> None:
        heading, cards = self._front.waiting(account)
        blocks = views.waiting_blocks(f"{news}\n\n{heading}".strip(), cards, VIEW)
        with self._api.calling() as slack:
            slack.views_publish(user_id=account, view={"type": "home", "blocks": blocks})

    def _respond(self, url: str, text: str, blocks: list[Block], **more: Any) -> None:
        body = {"response_type": "ephemeral", "text": notification(text), "blocks": blocks, **more}
        self._api.post(url, msgspec.json.encode(body), "application/json")

    def _answer_words(self, words: Words, text: str) -> None:
        message: dict[str, Any] = {
            "channel": words.channel,
            "thread_ts": words.thread_ts,
            "text": notification(text),
            "blocks": _short(text),
            "parse": "none",
        }
        with self._api.calling() as slack:
            if words.channel_type == "im":
                slack.chat_postMessage(**message, unfurl_links=False, unfurl_media=False)
            else:
                slack.chat_postEphemeral(**message, user=words.user)


def _origin(click: Click) -> Origin:
    if click.view:
        if click.view.type == "home":
            return Origin(at_home=True)
        return msgspec.json.decode(click.view.private_metadata, type=Origin)
    if click.container.is_ephemeral:
        return Origin(response_url=click.response_url, in_list=True)
    # A reply that is broadcast is read in the channel, so that is where the answer belongs.
    threaded = click.message and click.message.subtype != "thread_broadcast"
    thread = click.message.thread_ts if click.message and threaded else None
    return Origin(
        channel=click.container.channel_id,
        thread=None if thread == click.container.message_ts else thread,
        parcel=click.actions[0].block_id.partition(".")[0],
        response_url=click.response_url,
    )


def _packed(origin: Origin) -> str:
    return msgspec.json.encode(origin).decode()


def _as_typed(text: str, overheard: bool = False) -> str:
    # "@omar approve K7Q2" asks a colleague to, and must not read as an answer.
    text = text if overheard else _LEADING_MENTIONS.sub("", text)
    text = _AUTOLINK.sub(lambda found: found[2] or found[1], text)
    # Copying the typed answer from a card may bring code formatting along.
    return unescape(text).strip().strip("`")


def _short(text: str) -> list[Block]:
    return paragraphs(clip(text, 8000))


def _said(reply: Reply) -> list[Block]:
    return _short(reply.text or "\n".join(reply.errors.values()) or "✓")


def _ack(body: dict[str, Any] | None = None) -> BoltResponse:
    return BoltResponse(status=200, body=body or "")


def _replayed(request: BoltRequest) -> BoltResponse:
    # Slack itself sends an event again when our answer was late, and must hear that it arrived.
    if request.mode == "socket_mode" or "x-slack-retry-num" in request.headers:
        return _ack()
    return BoltResponse(status=409)


def _failed(error: Exception) -> BoltResponse:
    if isinstance(error, MISSHAPEN):
        log.warning("A callback from Slack was malformed: %r", error)
        return BoltResponse(status=400, body=str(error))
    log.error("A callback from Slack failed", exc_info=error)
    return BoltResponse(status=500)


def _bolt_logger() -> logging.Logger:
    # Below this level Bolt logs whole payloads, which may hold a secret that someone typed.
    logger = logging.getLogger(f"{__name__}.bolt")
    logger.setLevel(logging.ERROR)
    return logger

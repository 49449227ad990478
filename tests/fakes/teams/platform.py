import html
import itertools
import secrets
import time
from functools import cache, partial

import httpx
import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.fakes.card_chat import CardChat
from tests.fakes.teams import graph
from tests.fakes.teams.message import Message
from tests.fakes.teams.schema import Refusal, check_activity, need

_BOT, _GRAPH = "https://api.botframework.com/.default", "https://graph.microsoft.com/.default"


def guid(number):
    return f"aaaaaaaa-0000-4000-8000-{number:012}"


@cache
def signing_key(id):
    return rsa.generate_private_key(65537, 2048)


class FakeTeams(CardChat):
    """The app is installed for everyone, but those in `not_installed`."""

    APP = {"app_id": guid(1001), "app_secret": "teams-secret", "tenant_id": guid(1002)}

    def __init__(self):
        self.permission, self.not_installed = "User.Read.All", set()
        self.keys = {"key-1": ["msteams"]}  # those that are published, and the channels that endorse each
        self.activities, self.callbacks, self.notes = [], [], []
        self._tokens, self._messages, self._ids = {}, {}, itertools.count(1_700_000_000_000)
        self._http = httpx.Client(trust_env=False, verify=False)
        chats, route = "/teams/v3/conversations", self._route
        super().__init__(
            [
                web.post("/{tenant}/oauth2/v2.0/token", route("token", None, self._token)),
                web.get("/keys", route("keys", None, self._keys)),
                web.post(chats, route("open", _BOT, self._open)),
                web.post(chats + "/{chat}/activities", route("send", _BOT, self._send)),
                web.put(chats + "/{chat}/activities/{id}", route("update", _BOT, self._update)),
                web.delete(chats + "/{chat}/activities/{id}", route("delete", _BOT, self._delete)),
                web.get(chats + "/{chat}/pagedmembers", route("roster", _BOT, self._roster)),
                web.get("/graph/v1.0/users", route("users", _GRAPH, partial(graph.users, self))),
                web.get(
                    "/graph/v1.0/groups/{group}/transitiveMembers",
                    route("members", _GRAPH, partial(graph.members, self)),
                ),
            ]
        )

    def settings(self, mode=None):
        urls = {"service_url": "/teams", "graph_url": "/graph", "authority": "", "keys_url": "/keys"}
        return self.APP | {name: self.url + path for name, path in urls.items()}

    def close(self):
        self._http.close()
        super().close()

    def revoke_tokens(self):
        self._tokens.clear()

    # What people do

    def bearer(self, key="key-1", signed_by=None, **claims):
        """A claim that is None is left out."""
        now = int(time.time())
        usual = {
            "iss": "https://api.botframework.com",
            "aud": self.APP["app_id"],
            "nbf": now,
            "exp": now + 3600,
        }
        claims = {
            name: each
            for name, each in (usual | {"serviceurl": f"{self.url}/teams/"} | claims).items()
            if each
        }
        return "Bearer " + jwt.encode(
            claims, signing_key(signed_by or key), "RS256", {"kid": key, "x5t": key}
        )

    def activity(self, account, conversation, **fields):
        kind = "personal" if conversation.startswith("a:") else "channel"
        return {
            "id": str(next(self._ids)),
            "channelId": "msteams",
            "serviceUrl": f"{self.url}/teams/",
            "from": {"id": f"29:{account}", "aadObjectId": account, "name": "Someone"},
            "recipient": {"id": f"28:{self.APP['app_id']}", "name": "Handraise"},
            "conversation": {"id": conversation, "conversationType": kind, "tenantId": self.APP["tenant_id"]},
        } | fields

    def click_activity(self, message, account, action):
        conversation = message.conversation + (
            f";messageid={message.id}" if message.to in self.groups else ""
        )
        value = {"action": action, "trigger": "manual"}
        return self.activity(
            account,
            conversation,
            type="invoke",
            name="adaptiveCard/action",
            replyToId=message.id,
            value=value,
        )

    def post(self, activity, bearer=None):
        self.callbacks.append(activity)
        headers = {"Authorization": self.bearer() if bearer is None else bearer}
        return self._http.post(self.events_url, json=activity, headers=headers, timeout=self.answer_seconds)

    def click(self, message, account, action):
        answer = self.post(self.click_activity(message, account, action)).raise_for_status().json()
        assert (answer["statusCode"], answer["type"]) == (200, "application/vnd.microsoft.activity.message")
        self._private[account].append(answer["value"])
        return answer["value"]

    def type(self, account, text, group=None, reply_to=None):
        """In a channel the bot hears only what mentions it."""
        bot, tag = {"id": f"28:{self.APP['app_id']}", "name": "Handraise"}, "<at>Handraise</at>"
        fields = {"type": "message", "text": html.escape(text, quote=False)}
        if group:
            fields |= {
                "text": f"{tag}&nbsp;{fields['text']}\n",
                "entities": [{"type": "mention", "mentioned": bot, "text": tag}],
            }
        conversation = (
            f"{group};messageid={reply_to.id if reply_to else next(self._ids)}" if group else f"a:{account}"
        )
        self.post(self.activity(account, conversation, **fields)).raise_for_status()

    def replay(self):
        self.post(self.callbacks[-1]).raise_for_status()

    # The APIs

    def _route(self, name, scope, work):
        async def handler(request):
            async def handle():
                is_json = request.content_type == "application/json"
                body = await request.json() if is_json else await request.post()
                try:
                    if scope and self._tokens.get(request.headers.get("Authorization")) != scope:
                        raise Refusal(401, "Unauthorized", "Authorization has been denied for this request.")
                    self.calls.append(name)
                    if (result := work(request, body)) is None:
                        return web.Response()
                    return web.json_response(result, status=401 if "error" in result else 200)
                except Refusal as refusal:
                    self.violations += [refusal.message] if refusal.code == "BadArgument" else []
                    return web.json_response(
                        {"error": {"code": refusal.code, "message": refusal.message}}, status=refusal.status
                    )

            def refuse(kind):
                return (
                    web.json_response({"error": {"code": "MessageSizeTooBig"}}, status=413)
                    if kind == "413"
                    else None
                )

            return await self.with_faults(request, name, handle, refuse)

        return handler

    def _token(self, request, form):
        given = (request.match_info["tenant"], form["client_id"], form["client_secret"])
        for value, key, code in zip(
            given, ("tenant_id", "app_id", "app_secret"), (90002, 700016, 7000215), strict=True
        ):
            if value != self.APP[key]:
                return {
                    "error": "invalid_client",
                    "error_description": f"AADSTS{code}",
                    "error_codes": [code],
                }
        need(form["grant_type"] == "client_credentials" and form["scope"] in (_BOT, _GRAPH), "invalid_scope")
        self._tokens[f"Bearer {(token := secrets.token_urlsafe())}"] = form["scope"]
        return {"token_type": "Bearer", "expires_in": 3599, "access_token": token}

    def _keys(self, request, body):
        public = {
            id: jwt.algorithms.RSAAlgorithm.to_jwk(signing_key(id).public_key(), True) for id in self.keys
        }
        return {"keys": [public[id] | {"kid": id, "endorsements": by} for id, by in self.keys.items()]}

    def _open(self, request, body):
        (account,) = (each["id"] for each in body["members"])
        need(body["channelData"]["tenant"]["id"] == self.APP["tenant_id"], "no tenant")
        if account not in self.users:
            raise Refusal(400, "BadSyntax", "Invalid user identity in provided tenant")
        if account in self.not_installed:
            raise Refusal(403, "ForbiddenOperationException", "Bot is not installed in user's personal scope")
        return {"id": f"a:{account}"}

    def _reach(self, request):
        to = request.match_info["chat"].partition(";messageid=")[0].removeprefix("a:")
        if to not in self.groups and to not in self.users:
            raise Refusal(
                403, "BotNotInConversationRoster", "The bot is not part of the conversation roster."
            )
        return to

    def _roster(self, request, body):
        return {"members": [{"aadObjectId": each} for each in self.groups[self._reach(request)]]}

    def _send(self, request, activity):
        check_activity(activity)
        self.activities.append(activity)
        message = Message(
            self, str(next(self._ids)), self._reach(request), request.match_info["chat"], activity
        )
        self._messages[message.to, message.id] = message
        (self._cards if message.is_card else self.notes).append(message)
        self._private[message.to] += [] if message.is_card else [message.text]
        return {"id": message.id}

    def _update(self, request, activity):
        check_activity(activity)
        self.activities.append(activity)
        message = self._find(request)
        message.activity, message.edits = activity, message.edits + 1
        return {"id": message.id}

    def _delete(self, request, _):
        message = self._find(request)
        del self._messages[message.to, message.id]
        (self._cards if message.is_card else self.notes).remove(message)
        return None

    def _find(self, request):
        if (message := self._messages.get((self._reach(request), request.match_info["id"]))) is None:
            raise Refusal(404, "ActivityNotFoundInConversation", "Conversation activity not found.")
        return message

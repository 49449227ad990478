"""Feishu's REST API, with its limits and error codes."""

import io
import json
import time
import uuid

from aiohttp import web
from PIL import Image, UnidentifiedImageError

from tests.fakes.card_chat import CardChat, User
from tests.fakes.feishu.message import Message
from tests.fakes.feishu.schema import Refusal, bad_card, check_card, elements

SEND = "im:message:send_as_bot"
CONTACTS = "contact:contact.base:readonly"
# Without its scope, a field of a user is silently left out.
FIELD_SCOPES = {
    "name": "contact:user.base:readonly",
    "email": "contact:user.email:readonly",
    "mobile": "contact:user.phone:readonly",
    "leader_user_id": "contact:user.department:readonly",
    "status": "contact:user.employee:readonly",
}
# A call's name, as `fail(on=...)` and `calls` know it; its route; the scope that it needs.
CALLS = {
    "send": ("POST", "/im/v1/messages", SEND),
    "send_reply": ("POST", "/im/v1/messages/{message_id}/reply", SEND),
    "update": ("PATCH", "/im/v1/messages/{message_id}", SEND),
    "buzz": ("PATCH", "/im/v1/messages/{message_id}/urgent_{how}", "im:message.urgent"),
    "upload": ("POST", "/im/v1/images", "im:resource"),
    "find": ("POST", "/contact/v3/users/batch_get_id", "contact:user.id:readonly"),
    "profiles": ("GET", "/contact/v3/users/batch", CONTACTS),
    "department": ("GET", "/contact/v3/users/find_by_department", CONTACTS),
    "children": ("GET", "/contact/v3/departments/{department_id}/children", CONTACTS),
    "user_group": ("GET", "/contact/v3/group/{group_id}/member/simplelist", "contact:group:readonly"),
    "chat_members": ("GET", "/im/v1/chats/{chat_id}/members", "im:chat:readonly"),
    "in_chat": ("GET", "/im/v1/chats/{chat_id}/members/is_in_chat", "im:chat:readonly"),
    "scopes": ("GET", "/application/v6/scopes", None),
    "application": ("GET", "/application/v6/applications/{app_id}", "application:application:self_manage"),
}


def refused(refusal):
    body = {"code": refusal.code, "msg": refusal.message}
    return web.json_response(body, status=refusal.status, headers=refusal.headers)


def _too_fast():
    return Refusal(99991400, "request trigger frequency limit", 429, {"x-ogw-ratelimit-reset": "1"})


def _fault(kind):
    """Besides the common kinds, any of Feishu's codes: `fail(230028)`."""
    if kind == "429":
        return refused(_too_fast())
    if kind.startswith("11310 "):
        return refused(bad_card(11310, kind.partition(" ")[2]))
    return refused(Refusal(int(kind), "as the test asked")) if kind.isdecimal() and len(kind) > 3 else None


class Rest(CardChat):
    app_id = "cli_a1b2c3"
    app_secret = "feishu-app-secret"

    def __init__(self, routes):
        self.scopes = {scope for _, _, scope in CALLS.values() if scope}
        self.scopes |= {"im:message.p2p_msg:readonly", "im:message.group_at_msg:readonly"}
        self.scopes |= set(FIELD_SCOPES.values())
        self.subscribed = ["card.action.trigger"]
        self.mode = "socket"
        self.leak_filter = None  # a compiled pattern that the tenant forbids
        self.no_threads = set()
        self.finds_nested_submit = True  # reports differ
        self.locks_cards = False  # a patch during a click fails; otherwise the click's answer rolls it back
        self.department_ids = {}  # as the console shows it -> open_department_id
        self.images = {}
        self.messages = {}  # by id: cards, and notes, which have no header
        self.requests = []  # (method, route, query names, body)
        self.tokens = set()
        self._by_uuid = {}
        routes = [*routes, web.post("/open-apis/auth/v3/tenant_access_token/internal", self._token)]
        routes += [web.route(m, f"/open-apis{path}", self._api(name)) for name, (m, path, _) in CALLS.items()]
        super().__init__(routes)

    def notes(self, to):
        return [each for each in self.messages.values() if each.to == to and "header" not in each.document]

    async def _token(self, request):
        body = await request.json()
        self.calls.append("token")
        if body.get("app_id") != self.app_id:
            return refused(Refusal(10003, "invalid param"))
        if body.get("app_secret") != self.app_secret:
            return refused(Refusal(10015, "wrong app secret"))
        self.tokens.add(token := f"t-{uuid.uuid4().hex}")
        return web.json_response({"code": 0, "msg": "ok", "tenant_access_token": token, "expire": 7200})

    def _api(self, name):
        async def route(request):
            self.calls.append(name)
            # Reading the form first keeps it readable after `with_faults` has drained the request.
            form = dict(await request.post())
            return await self.with_faults(request, name, lambda: self._answer(name, request, form), _fault)

        return route

    async def _answer(self, name, request, form):
        method, path, scope = CALLS[name]
        body = await request.json() if request.content_type == "application/json" else form
        route = path.replace("{how}", request.match_info.get("how", ""))
        self.requests.append((method, route, set(request.query), body))
        try:
            if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
                raise Refusal(99991663, "Invalid access token for authorization.")
            if scope and scope not in self.scopes:
                raise Refusal(99991672, f"Access denied. One of the following scopes is required: [{scope}].")
            if self.over_rate(name, 50) or self.over_rate((name, "minute"), 1000, 60):
                raise _too_fast()
            data = getattr(self, f"_{name}")(request, body)
        except Refusal as refusal:
            if refusal.code in (230001, 230025, 230099):
                self.violations.append(refusal.message)
            return refused(refusal)
        return web.json_response({"code": 0, "msg": "success", "data": data})

    def _send(self, request, body):
        _fields(body, "receive_id msg_type content", "uuid")
        to, id_type = body["receive_id"], request.query.get("receive_id_type")
        if not to.startswith({"chat_id": "oc_", "open_id": "ou_"}.get(id_type, "?")):
            raise Refusal(230034, "The receive_id is invalid.")
        return self._post(to, body)

    def _send_reply(self, request, body):
        _fields(body, "msg_type content", "uuid reply_in_thread")
        parent = self._message(request)
        if body.get("reply_in_thread") and parent.to in self.no_threads:
            raise Refusal(230071, "The group to which the message belongs does not support reply in thread.")
        return self._post(parent.to, body, parent=parent, in_thread=body.get("reply_in_thread", False))

    def _post(self, to, body, **place):
        if to.startswith("oc_") and to not in self.groups:
            raise Refusal(230002, "Bot/User can NOT be out of the chat.")
        if to.startswith("ou_") and not (to in self.users and self.users[to].visible):
            raise Refusal(230013, "Bot has NO availability to this user.")
        if to in self.users and self.users[to].deactivated:
            raise Refusal(230029, "User has resigned.")
        if body["msg_type"] != "interactive" or len(body.get("uuid", "")) > 50:
            raise Refusal(230001, "msg_type or uuid is invalid")
        document = self._document(body)
        message = self._by_uuid.get(body.get("uuid"))
        if message is None or time.time() - message.posted_at > 3600:
            if self.over_rate(to, 5):
                raise Refusal(230020, "This operation triggers the frequency limit.")
            message = Message(self, f"om_{uuid.uuid4().hex}", to, document, **place)
            self.messages[message.id] = self._by_uuid[body.get("uuid") or message.id] = message
            if "header" in document:
                self._cards.append(message)
            elif to in self.users:
                self._private[to].append(message.text)
        return {"message_id": message.id, "chat_id": self.chat_of(to)}

    def chat_of(self, to):
        return to if to.startswith("oc_") else f"oc_dm_{to}"

    def _document(self, body):
        if not isinstance(body["content"], str):
            raise Refusal(230001, "content is not a string")
        if len(json.dumps(body, ensure_ascii=False).encode()) > 30 * 1024:
            raise Refusal(230025, "The length of the message content reaches its limit.")
        if self.leak_filter and self.leak_filter.search(body["content"]):
            raise Refusal(230028, "The messages do NOT pass the audit.")
        document = json.loads(body["content"])
        check_card(document, self.images, self.users)
        submits = (above for node, above in elements(document) if "form_action_type" in node)
        if not self.finds_nested_submit and any(above != ("form",) for above in submits):
            raise bad_card(300123, "there is no submit button in the form container, at least one")
        return document

    def _message(self, request):
        message = self.messages.get(request.match_info["message_id"])
        if message is None or message.recalled:
            raise Refusal(230011 if message else 230110, "The message is recalled or deleted.")
        return message

    def _update(self, request, body):
        _fields(body, "content")
        message, document = self._message(request), self._document(body)
        if time.time() - message.posted_at > 14 * 86400:
            raise Refusal(230031, "Message has expired when updating message.")
        if not all(each.get("config", {}).get("update_multi") for each in (document, message.document)):
            raise Refusal(230001, "update_multi must be true before and after")
        if message.clicks_in_flight and self.locks_cards:
            raise bad_card(11310, "card action is lock")
        if self.over_rate(message.id, 5):
            raise Refusal(230020, "This operation triggers the frequency limit.")
        message.document = document
        message.patches += 1
        message.patches_during_clicks += bool(message.clicks_in_flight)
        return {}

    def _buzz(self, request, body):
        _fields(body, "user_id_list")
        message, accounts = self._message(request), body["user_id_list"]
        valid = [each for each in accounts if each in self.groups.get(message.to, [message.to])]
        if request.query.get("user_id_type") != "open_id" or not valid or len(accounts) > 200:
            raise Refusal(230001, "Your request contains an invalid request parameter.")
        message.buzzed += [(request.match_info["how"], account) for account in valid]
        return {"invalid_user_id_list": [each for each in accounts if each not in valid]}

    def _upload(self, request, body):
        _fields(body, "image_type image")
        with body["image"].file as file:
            data = file.read()
        if not 0 < len(data) <= 10 * 1024 * 1024:
            raise Refusal(234006 if data else 234010, "The file size is 0 or exceeds the max value.")
        try:
            if max(Image.open(io.BytesIO(data)).size) > 12000:
                raise Refusal(234039, "Image resolution exceeds limit.")
        except UnidentifiedImageError:
            raise Refusal(234011, "Can't recognize image format.") from None
        self.images[key := f"img_v3_{uuid.uuid4()}"] = data
        return {"image_key": key}

    def _find(self, request, body):
        _fields(body, "", "emails mobiles include_resigned")
        found = []
        for kind in ("email", "mobile"):
            for wanted in body.get(f"{kind}s", []):
                spellings = (wanted, f"+86{wanted}", wanted.removeprefix("+86"))
                found += [
                    {kind: wanted, "user_id": account, "status": self._profile(account).get("status")}
                    for account, user in self.users.items()
                    if user.visible and getattr(user, kind) in spellings
                    if body.get("include_resigned") or not user.resigned
                ] or [{kind: wanted}]
        return {"user_list": found}

    def _profiles(self, request, body):
        accounts = request.query.getall("user_ids")
        if len(accounts) > 50:
            raise Refusal(230001, "over 50 user_ids")
        seen = [each for each in accounts if each in self.users and self.users[each].visible]
        return {"items": [self._profile(each) for each in seen]}

    def _profile(self, account):
        user = self.users.get(account, User())
        fields = {"name": user.name, "email": user.email, "mobile": user.mobile}
        fields["leader_user_id"] = user.manager
        fields["status"] = {"is_activated": True, "is_frozen": user.deactivated, "is_resigned": user.resigned}
        granted = {name: value for name, value in fields.items() if FIELD_SCOPES[name] in self.scopes}
        return {"open_id": account} | {name: value for name, value in granted.items() if value}

    def _children(self, request, body):
        department = self._open_id(request, request.match_info["department_id"])
        found = list(self.below[department])
        for each in found if request.query.get("fetch_child") == "true" else []:
            found += self.below[each]
        known = found if department in self.departments else None
        return _page(request, "items", known, lambda each: {"open_department_id": each})

    def _department(self, request, body):
        department = self._open_id(request, request.query["department_id"])
        return _page(request, "items", self.departments.get(department), self._profile)

    def _open_id(self, request, given):
        is_custom = request.query.get("department_id_type") == "department_id"
        return self.department_ids.get(given) if is_custom else given

    def _user_group(self, request, body):
        return _page(request, "memberlist", self.departments.get(request.match_info["group_id"]), _member)

    def _chat_members(self, request, body):
        return _page(request, "items", self.groups.get(request.match_info["chat_id"]), _member)

    def _in_chat(self, request, body):
        return {"is_in_chat": request.match_info["chat_id"] in self.groups}

    def _scopes(self, request, body):
        return {"scopes": [{"scope_name": scope, "grant_status": 1} for scope in self.scopes]}

    def _application(self, request, body):
        mode = "websocket" if self.mode == "socket" else "webhook"
        return {"app": {"callback_info": {"callback_type": mode, "subscribed_callbacks": self.subscribed}}}


def _fields(body, required, optional=""):
    if not set(required.split()) <= set(body) <= set(f"{required} {optional}".split()):
        raise Refusal(230001, f"the fields are {required} {optional}, not {sorted(body)}")


def _member(account):
    return {"member_id": account, "member_id_type": "open_id"}


def _page(request, key, accounts, shape):
    if accounts is None:
        raise Refusal(40004, "no dept authority error", 403)
    start = int(request.query.get("page_token", 0))
    if (end := start + int(request.query.get("page_size", 10))) > start + 50:
        raise Refusal(40011, "page size is more than 50 error")
    return {
        key: list(map(shape, accounts[start:end])),
        "has_more": end < len(accounts),
        "page_token": str(end),
    }

"""DingTalk's REST API, both hosts on one port, with its limits and error codes."""

import io
import json
import re
import uuid
from collections import defaultdict

from aiohttp import web
from PIL import Image, UnidentifiedImageError

from tests.fakes.card_chat import CardChat, rendered
from tests.fakes.dingtalk.instance import Instance, as_read

GENERAL = "382e4302-551d-4880-bf29-a30acfab2e71.schema"
FORM = "c2a6355b-9724-4f7e-9653-d33fcb3311bb.schema"
_VARIABLES = {
    "general": "msgTitle msgContent staticMsgContent flowStatus sys_full_json_obj",
    "form": "question_id question_title question_desc form_btn_text card_status form",
}
_FIELD_TYPES = "TEXT TEXT_AREA NUMBER SELECT MULTI_SELECT CHECKBOX CHECKBOX_GROUP MULTI_CHECKBOX_GROUP DATE"
# A call's name, as `fail(on=...)` and `calls` know it; its route; the permission that it needs.
CALLS = {
    "send": ("POST", "/v1.0/card/instances/createAndDeliver", "Card.Instance.Write"),
    "create": ("POST", "/v1.0/card/instances", "Card.Instance.Write"),
    "update": ("PUT", "/v1.0/card/instances", "Card.Instance.Write"),
    "group_text": ("POST", "/v1.0/robot/groupMessages/send", "qyapi_robot_sendmsg"),
    "dm_text": ("POST", "/v1.0/robot/oToMessages/batchSend", "qyapi_robot_sendmsg"),
    "ding": ("POST", "/v1.0/robot/ding/send", "Premium.Ding.Write"),
    "upload": ("POST", "/media/upload", "qyapi_base"),
    "find": ("POST", "/topapi/v2/user/getbymobile", "qyapi_get_member_by_mobile"),
    "profile": ("POST", "/topapi/v2/user/get", "qyapi_get_member"),
    "department": ("POST", "/topapi/user/listid", "qyapi_get_department_member"),
    "below": ("POST", "/topapi/v2/department/listsubid", "qyapi_get_department_list"),
}
_OLD_CODES = {
    "InvalidAuthentication": 40014,
    "Forbidden.AccessDenied.AccessTokenPermissionDenied": 60011,
    "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi": 90018,
    "Forbidden.AccessDenied.ApiCountLimitForOrg": 90020,
}


class Refusal(Exception):
    def __init__(self, code, message="refused", status=400, **members):
        self.code, self.message, self.status, self.members = code, message, status, members

    def response(self, path="/v1.0"):
        if not path.startswith("/v1.0"):
            return web.json_response(
                {"errcode": _OLD_CODES.get(self.code, self.code), "errmsg": self.message}
            )
        body = {"code": self.code, "message": self.message, "requestid": uuid.uuid4().hex, **self.members}
        return web.json_response(body, status=self.status)


def _too_fast():
    return Refusal("Forbidden.AccessDenied.QpsLimitForAppkeyAndApi", status=403)


def _fault(kind, path):
    """Besides the common kinds, any of DingTalk's codes: `fail("param.contentUnsafe")`."""
    if kind == "429":
        return _too_fast().response(path)
    if kind == "5xx":
        return Refusal("system.busy", status=500).response()
    return None if kind.isdecimal() and len(kind) == 3 else Refusal(kind).response(path)


class Rest(CardChat):
    client_id = "dingabc123"
    client_secret = "dingtalk-client-secret"
    corp_id = "ding0corp"

    def __init__(self, routes):
        self.scopes = {scope for _, _, scope in CALLS.values()} | {"fieldMobile", "fieldEmail"}
        self.templates = {GENERAL: "general", FORM: "form"}
        self.quota = 5000  # calls left this month
        self.stream_quota = 3000  # clicks and messages
        self.ignores_updates = False
        self.instances = {}
        self.images = {}
        self.bodies = []  # (call, what it sent)
        self.dinged = []  # (remind type, account, text)
        self.undingable = set()
        self.tokens = set()
        self._texts = defaultdict(list)
        routes = [*routes, web.post("/v1.0/oauth2/accessToken", self._token)]
        routes += [web.route(method, path, self._api(name)) for name, (method, path, _) in CALLS.items()]
        super().__init__(routes)

    def texts(self, to):
        """The robot's plain messages in a group or DM."""
        return [as_read(message.text) for message in self._texts[to]]

    def messages(self, to):
        return list(self._texts[to])

    async def _token(self, request):
        if await request.json() != {"appKey": self.client_id, "appSecret": self.client_secret}:
            return Refusal("invalidClientIdOrSecret").response()
        self.tokens.add(token := uuid.uuid4().hex)
        return web.json_response({"accessToken": token, "expireIn": 7200})

    def _api(self, name):
        async def route(request):
            self.calls.append(name)
            # Reading the form first keeps it readable after `with_faults` has drained the request.
            form = dict(await request.post())
            return await self.with_faults(
                request,
                name,
                lambda: self._answer(name, request, form),
                lambda kind: _fault(kind, request.path),
            )

        return route

    async def _answer(self, name, request, form):
        is_new, scope = request.path.startswith("/v1.0"), CALLS[name][2]
        token = (
            request.headers.get("x-acs-dingtalk-access-token") if is_new else request.query["access_token"]
        )
        try:
            if token not in self.tokens:
                raise Refusal("InvalidAuthentication")
            if scope not in self.scopes:
                code, detail = (
                    "Forbidden.AccessDenied.AccessTokenPermissionDenied",
                    {"requiredScopes": [scope]},
                )
                raise Refusal(code, f"needs {scope}", 403, accessdenieddetail=detail)
            if self.over_rate(name, 20):
                raise _too_fast()
            if not request.path.startswith("/topapi"):
                if self.quota <= 0:
                    raise Refusal("Forbidden.AccessDenied.ApiCountLimitForOrg", status=403)
                self.quota -= 1
            self.bodies.append((name, body := form or await request.json()))
            reply = getattr(self, f"_{name}")(body)
        except Refusal as refusal:
            if refusal.code == "param.invalid":
                self.violations.append(refusal.message)
            return refusal.response(request.path)
        return web.json_response(reply if is_new else {"errcode": 0, "errmsg": "ok", **reply})

    def _create(self, body):
        _fields(body, "cardTemplateId outTrackId cardData", "callbackType userIdType")
        self.instances[body["outTrackId"]] = self._instance(body)
        return {"success": True, "result": body["outTrackId"]}

    def _instance(self, body):
        kind = self.templates.get(body["cardTemplateId"])
        if kind is None:
            raise Refusal("param.templateNotExist")
        if body["outTrackId"] in self.instances:
            raise Refusal("param.cardAlreadyExist")
        _need(len(body["outTrackId"]) <= 100, "outTrackId is over 100 characters")
        instance = Instance(self, body["outTrackId"], kind == "form", {})
        self.set_values(instance, body["cardData"]["cardParamMap"])
        return instance

    def _send(self, body):
        space = re.fullmatch(r"dtv1\.card//IM_(GROUP|ROBOT)\.(.+)", body.get("openSpaceId", ""))
        if not space:
            raise Refusal("param.openSpaceIdInvalid")
        kind, to = space[1].capitalize(), space[2]
        models = f"im{kind}OpenSpaceModel im{kind}OpenDeliverModel"
        _fields(body, f"cardTemplateId outTrackId cardData callbackType openSpaceId {models}", "userIdType")
        model, delivery = (body[name] for name in models.split())
        _fields(model, "supportForward", "lastMessageI18n notification")
        _fields(
            delivery,
            *(("robotCode", "atUserIds recipients") if kind == "Group" else ("robotCode spaceType",)),
        )
        _need(body["callbackType"] == "STREAM", "clicks would not come over the Stream")
        _need(delivery["robotCode"] == self.client_id, "unknown robotCode")
        if kind == "Robot" and to not in self.users:
            raise Refusal("param.userIdNotExist")
        instance = self.instances[body["outTrackId"]] = self._instance(body)
        arrives = to in self.groups if kind == "Group" else self._reachable(to)
        if arrives:
            instance.to, instance.mentions = to, list(delivery.get("atUserIds", {}))
            self._list_when_done(instance)
        result = {
            "spaceId": to,
            "success": arrives,
            "carrierId": instance.carrier if arrives else "",
            "errorMsg": "" if arrives else "robot is not in the chat",
        }
        return {"success": True, "result": {"outTrackId": instance.track, "deliverResults": [result]}}

    def _update(self, body):
        _fields(body, "outTrackId cardData", "cardUpdateOptions userIdType")
        instance = self.instances.get(body["outTrackId"])
        if instance is None:
            raise Refusal("param.cardNotExist")
        if not self.ignores_updates:
            self.apply(instance, body)
        return {"success": True, "result": not self.ignores_updates}

    def apply(self, instance, change):
        by_key = change.get("cardUpdateOptions", {}).get("updateCardDataByKey")
        self.set_values(instance, (instance.values if by_key else {}) | change["cardData"]["cardParamMap"])
        self._list_when_done(instance)

    def _list_when_done(self, instance):
        """Until then the general template shows only that it is working."""
        if instance.to and instance.values.get("flowStatus") == "3" and instance not in self._cards:
            self._cards.append(instance)

    def set_values(self, instance, values):
        if not values:
            raise Refusal("param.cardPublicDataEmpty")
        for name, value in values.items():
            _need(
                name in _VARIABLES["form" if instance.is_form else "general"].split(), f"no variable {name}"
            )
            _need(isinstance(value, str), f"{name} is no string")
            _need(len(value.encode()) <= 1024, f"{name} is over 1 KB")
        for button in json.loads(values.get("sys_full_json_obj", "{}")).get("msgButtons", []):
            _fields(button, "text color url" if "url" in button else "text color id request")
        for field in json.loads(values.get("form", "{}")).get("fields", []):
            _fields(field, "name label type", "required placeholder options defaultValue")
            _need(field["type"] in _FIELD_TYPES.split(), f"no field type {field['type']}")
        instance.values = values

    def _reachable(self, account):
        return account in self.users and self.users[account].visible and not self.users[account].deactivated

    def _text(self, body, target):
        _fields(body, f"robotCode msgKey msgParam {target}")
        _need(
            (body["robotCode"], body["msgKey"]) == (self.client_id, "sampleMarkdown"), "robotCode or msgKey"
        )
        content = json.loads(body["msgParam"])
        _fields(content, "title text")
        _need(content["title"] and 0 < len(content["text"]) <= 5000, "no title, or not 1 to 5,000 characters")
        return rendered(content["text"])

    def _group_text(self, body):
        message = self._text(body, "openConversationId")
        if body["openConversationId"] not in self.groups:
            raise Refusal("resource.not.found", "robot is not in the group")
        self._texts[body["openConversationId"]].append(message)
        return {"processQueryKey": uuid.uuid4().hex}

    def _dm_text(self, body):
        message = self._text(body, "userIds")
        _need(0 < len(body["userIds"]) <= 20, "1 to 20 userIds")
        for account in filter(self._reachable, body["userIds"]):
            self._texts[account].append(message)
            self._private[account].append(as_read(message.text))
        invalid = [each for each in body["userIds"] if not self._reachable(each)]
        return {"processQueryKey": uuid.uuid4().hex, "invalidStaffIdList": invalid}

    def _ding(self, body):
        _fields(body, "robotCode remindType receiverUserIdList content")
        accounts = body["receiverUserIdList"]
        if len(accounts) >= (200 if body["remindType"] == 1 else 20):
            raise Refusal("ding.receivercount.limit")
        failed = [each for each in accounts if each in self.undingable]
        self.dinged += [
            (body["remindType"], each, body["content"]) for each in accounts if each not in failed
        ]
        return {"openDingId": uuid.uuid4().hex, "failedList": {"refused": failed} if failed else {}}

    def _upload(self, body):
        _fields(body, "type media")
        with body["media"].file as file:
            data = file.read()
        try:
            Image.open(io.BytesIO(data))
        except UnidentifiedImageError:
            raise Refusal(40005, "invalid file type") from None
        if len(data) > 20 * 1024 * 1024:
            raise Refusal(40006, "invalid file size")
        self.images[media_id := f"@lALP{uuid.uuid4().hex[:26]}"] = data
        return {"media_id": media_id, "type": "image"}

    def _find(self, body):
        _fields(body, "mobile", "support_exclusive_account_search")
        found = [
            account
            for account, user in self.users.items()
            if self._reachable(account) and (user.mobile or "").removeprefix("+86") == body["mobile"]
        ]
        if personal := [account for account in found if not self.users[account].exclusive]:
            return {"result": {"userid": personal[0]}}
        if found and body.get("support_exclusive_account_search"):
            return {"result": {"exclusive_account_userid_list": found}}
        raise Refusal(60121, "user not found") if found else Refusal(40104, "invalid mobile in the org")

    def _profile(self, body):
        _fields(body, "userid", "language")
        user = self.users.get(body["userid"])
        if user is None:
            raise Refusal(33012, "invalid userid")
        if user.deactivated and not user.exclusive:
            raise Refusal(60121, "user not found")
        if not user.visible:
            raise Refusal(50002, "the user is outside the authorised range")
        fields = {"name": user.name, "manager_userid": user.manager, "disable_status": user.deactivated}
        if user.mobile and "fieldMobile" in self.scopes:
            fields |= {"state_code": "86", "mobile": user.mobile.removeprefix("+86")}
        if "fieldEmail" in self.scopes:
            fields["email"] = user.email
        given = {name: value for name, value in fields.items() if value}
        return {"result": {"userid": body["userid"], "active": True, **given}}

    def _department(self, body):
        return {"result": {"userid_list": self.departments[self._known_department(body)]}}

    def _below(self, body):
        return {"result": {"dept_id_list": list(map(int, self.below[self._known_department(body)]))}}

    def _known_department(self, body):
        _fields(body, "dept_id")
        if str(body["dept_id"]) not in self.departments:
            raise Refusal(60003, "department not found")
        return str(body["dept_id"])


def _fields(body, required, optional=""):
    fits = set(required.split()) <= set(body) <= set(f"{required} {optional}".split())
    _need(fits, f"the fields are {required} {optional}, not {sorted(body)}")


def _need(condition, reason):
    if not condition:
        raise Refusal("param.invalid", reason)

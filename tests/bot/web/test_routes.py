"""Every route of the app, against every kind of caller."""

import pytest
import schemathesis
from fastapi.routing import iter_route_contexts
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error

from handraise.bot.api.app import create_app
from handraise.bot.cards.links import personal_link
from handraise.bot.web.auth.sign_in_links import sign_in_link
from tests.bot.web.browsing import picture

PEOPLE = {"approver": "mei", "outsider": "otto", "admin": "ada", "auditor": "audra"}
TOKENS = {f"{role} token": f"{name}-token" for role, name in PEOPLE.items()} | {
    "agent": "order-bot-token",
    "other agent": "other-bot-token",
    "scraper": "metrics-token",
    "wrong token": "nobody-token",
}
SIGN_IN = "sent to sign in"
FORM = {"verdict": "yes", "revision": 1}


def api(agent, other_agent, approver, outsider, overseer):
    """A session is no credential here."""
    people = {"approver token": approver, "outsider token": outsider}
    overseers = {"admin token": overseer, "auditor token": overseer}
    return {"rest": 401, "agent": agent, "other agent": other_agent, **people, **overseers}


def page(approver, outsider, admin, auditor, rest=SIGN_IN):
    """Nor is a token here."""
    return {"rest": rest, "approver": approver, "outsider": outsider, "admin": admin, "auditor": auditor}


def everyone(status):
    return {"rest": status}


# Route -> what is sent, and what each caller gets. The request is the agent's, and waits for the approver.
ROUTES = {
    "POST /v1/requests": ({"action": "a", "title": "t"}, api(201, 201, 403, 403, 403)),
    "GET /v1/requests": (None, api(200, 200, 200, 200, 200)),
    "GET /v1/requests/{id}": (None, api(200, 404, 200, 404, 200)),
    "GET /v1/requests/{id}/screenshot": (None, api(200, 404, 200, 404, 200)),
    "POST /v1/requests/{id}/decision": ({"verdict": "approve", "revision": 1}, api(403, 403, 200, 403, 403)),
    "POST /v1/waits": ({"after": {}, "once": True}, api(200, 200, 403, 403, 403)),
    "POST /v1/waits/{name}": ({"after": {}}, api(404, 404, 403, 403, 403)),
    "POST /v1/requests/{id}/escalate": ({}, api(403, 403, 409, 403, 403)),
    "POST /v1/requests/{id}/resume": ({}, api(403, 403, 409, 403, 403) | {"admin token": 409}),
    "POST /v1/requests/{id}/undo": ({}, api(403, 403, 409, 409, 409)),
    "POST /v1/requests/{id}/revoke": ({}, api(403, 403, 403, 403, 403) | {"admin token": 409}),
    "POST /v1/requests/{id}/hand-over": ({"to": "omar"}, api(403, 403, 409, 403, 403)),
    "POST /v1/requests/{id}/remove-instruction": ({}, api(403, 403, 409, 409, 409)),
    "POST /v1/requests/{id}/end-grant": ({}, api(403, 403, 409, 409, 409)),
    "POST /v1/requests/{id}/comments": ({"text": "Why?"}, api(200, 404, 200, 404, 200)),
    "POST /v1/requests/{id}/screen": ({}, api(409, 404, 403, 403, 403)),
    "GET /v1/requests/{id}/screen": (None, everyone(405)),  # a WebSocket; see test_take_over.py
    "POST /requests/{id}/screen": ({}, page(303, 404, 303, 303)),
    "GET /requests/{id}/screen": (None, page(303, 404, 303, 303)),
    "GET /requests/{id}/screen/after": (None, page(404, 404, 404, 404)),
    "GET /v1/grants": (None, api(403, 403, 200, 200, 200)),
    "GET /v1/grants/{id}/uses": (None, api(403, 403, 404, 404, 404)),
    "DELETE /v1/grants/{id}": ({}, api(403, 403, 404, 404, 404)),
    "GET /v1/audit": (None, api(403, 403, 403, 403, 200)),
    "GET /v1/tokens": (None, api(403, 403, 200, 200, 200)),
    "DELETE /v1/tokens/{id}": ({}, api(403, 403, 404, 404, 404)),
    "POST /oauth/device": ({"machine": "laptop"}, everyone(404)),
    "POST /oauth/token": ({}, everyone(400)),
    "GET /enroll": (None, page(404, 404, 404, 404)),
    "POST /enroll": ({"code": "BBBB-BBBB"}, page(404, 404, 404, 404)),
    "GET /tokens": (None, page(200, 200, 200, 200)),
    "POST /tokens/{id}": ({}, page(404, 404, 404, 404)),
    "GET /grants": (None, page(200, 200, 200, 200)),
    "GET /grants/{id}": (None, page(404, 404, 404, 404)),
    "POST /grants/{id}": ({}, page(404, 404, 404, 404)),
    "PUT /v1/people/{name}/away": ({"until": "1d"}, api(403, 403, 403, 200, 403) | {"admin token": 200}),
    "DELETE /v1/people/{name}/away": ({}, api(403, 403, 403, 200, 403) | {"admin token": 200}),
    "POST /v1/requests/{id}/cancel": ({}, api(200, 404, 403, 403, 403)),
    "POST /v1/requests/{id}/claim": ({}, api(409, 404, 403, 403, 403)),
    "POST /v1/requests/{id}/result": ({"ok": True}, api(409, 404, 403, 403, 403)),
    "POST /v1/plans": (
        {"title": "t", "items": [{"action": "a", "title": "t"}]},
        api(201, 201, 403, 403, 403),
    ),
    # The id is no plan's. tests/bot/commands/test_plans.py has each caller on a real one.
    "GET /v1/plans/{id}": (None, api(404, 404, 404, 404, 404)),
    "POST /v1/plans/{id}/decision": (
        {"approve": [{"id": "req_1", "revision": 1}]},
        api(403, 403, 404, 404, 404),
    ),
    "POST /v1/plans/{id}/stop": ({}, api(403, 403, 403, 403, 403)),
    "POST /v1/plans/{id}/cancel": ({}, api(404, 404, 403, 403, 403)),
    "GET /passkeys": (None, page(200, 200, 200, 200)),
    "POST /passkeys": ({"do": "confirm", "person": "lena", "fingerprint": "0"}, page(403, 403, 404, 403)),
    "GET /plans/{id}": (None, page(404, 404, 404, 404)),
    "POST /plans/{id}": (FORM, page(404, 404, 404, 404)),
    "POST /v1/receipts/redeem": ({"receipt": "r", "action": "refund"}, api(403, 403, 403, 403, 403)),
    "POST /v1/denied": ({"actions": []}, api(200, 200, 403, 403, 403)),
    "POST /v1/refusals": ({"action": "a", "detail": "d"}, api(200, 200, 403, 403, 403)),
    "POST /v1/tasks": ({"task": "another"}, api(200, 200, 403, 403, 403)),
    "GET /v1/tasks/{id:path}": (None, api(200, 404, 403, 403, 403)),
    "POST /{connector}/events": ({}, everyone(401)),
    "GET /healthz": (None, everyone(200)),
    "GET /readyz": (None, everyone(200)),
    "GET /openapi.json": (None, everyone(200)),
    "GET /metrics": (None, {"rest": 401, "scraper": 200}),
    "GET /static": (None, everyone(200)),
    "GET /": (None, page(200, 200, 200, 200)),
    "GET /live": (None, page(200, 200, 200, 200, rest=401)),
    "POST /bulk": ({"verdict": "yes", "pick": "{id}:1"}, page(303, 303, 303, 303)),
    "GET /requests/{id}": (None, page(200, 404, 200, 200)),
    "POST /requests/{id}": (FORM, page(303, 404, 403, 403)),
    "GET /requests/{id}/screenshot": (None, page(200, 404, 200, 200)),
    "GET /requests/{id}/attachment": (None, page(404, 404, 404, 404)),
    "GET /task": ({"agent": "order-bot", "id": "job"}, page(200, 404, 200, 200)),
    "GET /accounts": (None, page(200, 200, 200, 200)),
    "POST /accounts": ({"connector": "slack"}, page(404, 404, 404, 404)),
    "GET /away": (None, page(200, 200, 200, 200)),
    "POST /away": ({"person": "otto", "until": "1d"}, page(403, 303, 303, 403)),
    "GET /tasks": (None, page(200, 200, 200, 200)),
    "GET /operations/lift": ({"agent": "order-bot"}, page(403, 403, 303, 403)),
    "GET /operations/reject": ({"agent": "order-bot"}, page(403, 403, 200, 403)),
    "POST /operations/reject": ({"agent": "other-bot"}, page(403, 403, 303, 403)),
    "POST /operations/dismiss": ({"all": "1"}, page(403, 403, 303, 403)),
    "GET /operations": (None, page(403, 403, 200, 200)),
    "POST /operations/retry": ({"request": "{id}", "destination": "slack:C0FIN"}, page(403, 403, 303, 403)),
    "POST /operations/revoke": ({"request": "{id}"}, page(403, 403, 303, 403)),
    "POST /operations/stop": ({"agent": "other-bot", "state": "on"}, page(403, 403, 303, 403)),
    "GET /insights": (None, page(403, 403, 200, 200)),
    "POST /insights/revoke": ({"rule": "lr_none"}, page(403, 403, 404, 403)),
    "POST /preferences": ({"theme": "dark"}, everyone(303)),
    # All but the link holder send a made-up token, and no other credential stands in for it.
    "GET /a/{token}": (None, {"rest": 404, "link holder": 200}),
    "POST /a/{token}": (FORM | {"confirm": "yes"}, {"rest": 404, "link holder": 303}),
    "GET /a/{token}/screenshot": (None, {"rest": 404, "link holder": 200}),
    "GET /a/{token}/attachment": (None, everyone(404)),
    "GET /sign-in": (None, page(303, 303, 303, 303, rest=200)),
    "POST /sign-in": ({"who": "nobody", "via": "slack"}, everyone(200)),
    "GET /sign-in/link/{token}": (None, page(303, 303, 303, 303, rest=410) | {"link holder": 200}),
    "GET /sign-in/oidc": (None, everyone(303)),
    "GET /sign-in/oidc/callback": ({"code": "c", "state": "s"}, everyone(400)),
    # Last, since they change who is signed in.
    "POST /sign-out": ({}, everyone(SIGN_IN)),
    "POST /sign-in/link/{token}": ({}, {"rest": 410, "link holder": 303}),
}
MAY_APPROVE = {
    ("POST /v1/requests/{id}/decision", "approver token"),
    ("POST /bulk", "approver"),
    ("POST /requests/{id}", "approver"),
    ("POST /a/{token}", "link holder"),
}
LISTS = {
    "GET /v1/requests": {"agent", "approver token", "admin token", "auditor token"},
    "GET /": {"approver", "admin", "auditor"},
}


def test_the_table_names_every_route(world):
    world.write()
    world.attach()
    app = create_app(world.commands)
    routes = iter_route_contexts(app.routes)
    assert set(ROUTES) == {
        f"{method} {route.path}"
        for route in routes
        for method in route.methods or ["GET"]
        if method != "HEAD"
    }
    assert not {"/", "/a/{token}", "/live"} & set(app.openapi()["paths"])


def call(world, client, route, caller, request):
    (method, path), sent = route.split(), ROUTES[route][0]
    link = "made-up"
    if caller == "link holder":
        is_sign_in = path.startswith("/sign-in/link")
        url = (
            sign_in_link(world.commands, "mei")
            if is_sign_in
            else personal_link(world.commands.setup, request["id"], "mei")
        )
        link = url.rpartition("/")[2]
    names = {"{id}": request["id"], "{id:path}": "job", "{connector}": "slack", "{token}": link}
    for name, value in (names | {"{name}": "otto", "/static": "/static/pages.js"}).items():
        path = path.replace(name, value)
    if method == "GET":
        options = {"params": {"view": "open"} if path == "/" else sent}
    elif path.startswith("/v1/"):
        options = {"json": sent}
    else:
        fields = {name: str(value).format(id=request["id"]) for name, value in sent.items()}
        options = {"data": fields | {"csrf": client.csrf}}
    token = link if caller == "link holder" else TOKENS.get(caller)
    with client.stream(
        method, path, headers={"Authorization": f"Bearer {token}"} if token else {}, **options
    ) as response:
        if path != "/live":
            response.read()
    return response


def test_every_route_against_every_caller(world, slack, provider, visitor):
    world.start(metrics_token="metrics-token", sign_in={"oidc": provider.settings(), "links_via": "slack"})
    with_picture = world.submit(task="job", screenshot=picture())
    clients = {caller: visitor() for caller in ("stranger", "link holder", *TOKENS)}
    clients |= {role: visitor(name) for role, name in PEOPLE.items()}
    request, wrong = world.submit(), []
    for route, (_, expected) in ROUTES.items():
        world.clock.offset += 600 * route.count("/sign-in")  # past the limit on tries
        for caller, client in clients.items():
            request = request if world.case(request).is_open else world.submit()
            response = call(
                world, client, route, caller, with_picture if route.startswith("GET") else request
            )
            status = (
                SIGN_IN
                if response.headers.get("location", "").startswith("/sign-in")
                else response.status_code
            )
            if status != expected.get(caller, expected["rest"]):
                wrong.append((route, caller, status))
            if (world.case(request).status == "approved") != ((route, caller) in MAY_APPROVE):
                wrong.append((route, caller, world.case(request).status))
            if route in LISTS and (with_picture["id"] in response.text) != (caller in LISTS[route]):
                wrong.append((route, caller, "listing"))
            if "text/html" in response.headers.get("content-type", ""):
                assert "default-src 'none'" in response.headers["content-security-policy"]
                assert response.headers["cache-control"] == "no-store"
    assert wrong == []


@pytest.mark.parametrize("token", ["order-bot-token", "mei-token"])
def test_schemathesis_finds_no_server_error(world, token):
    request = world.start().submit(args={"amount": 1}, editable=["amount"], task="job")
    schema = schemathesis.openapi.from_url(f"{world.url}/openapi.json")
    operations = [each.ok() for each in schema.get_all_operations()]
    statuses = set()
    for operation in operations:
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @given(case=modes[0] | modes[1])
        @settings(max_examples=12, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        def check(case):
            if case.query:
                case.query.pop("wait", None)  # a long poll would only wait
            if case.path == "/v1/waits" and isinstance(case.body, dict):
                case.body["once"] = True
            ids = [request["id"]] if case.path.startswith("/v1/requests/") else []
            for known in [None, *ids]:
                if known:
                    case.path_parameters = {"id": known}
                response = case.call(headers={"Authorization": f"Bearer {token}"})
                case.validate_response(response, checks=[not_a_server_error])
                statuses.add(response.status_code)

        check()
    assert {200, 404, 422} <= statuses

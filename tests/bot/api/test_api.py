import base64
import io
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from PIL import Image

from handraise.store.redis import keys
from handraise.util import exact_json
from tests.world import World

ASK = {"action": "refund", "title": "Refund?"}


def picture(size=(200, 100), mode="RGB"):
    buffer = io.BytesIO()
    Image.new(mode, size, "white").save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    shared = World(tmp_path_factory.mktemp("api")).start()
    yield shared
    shared.close()


def test_an_edit_reaches_the_agent_exactly(world):
    request = world.submit(args={"amount": Decimal("0.10")}, editable=["amount"])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(world.read, request, wait=50)
        assert (
            world.decide(request, "mei", args={"amount": Decimal("1234567890123456.78")}).status_code == 200
        )
        decision = waiting.result(timeout=30)["decision"]
    assert (decision["args"], decision["edited"]) == ({"amount": Decimal("1234567890123456.78")}, True)
    assert (decision["by"], decision["via"]) == (["mei"], "api")


def test_the_same_refund_asks_twice_and_a_key_rejoins_or_conflicts(world):
    assert world.submit(args={"order": 1})["id"] != world.submit(args={"order": 1})["id"]
    first = world.call("POST", "/v1/requests", body=ASK | {"key": "k", "args": {"n": 1}})
    again = world.call("POST", "/v1/requests", body=ASK | {"key": "k", "args": {"n": 1}, "reasoning": "new"})
    assert (first.status_code, again.status_code, again.json()["id"]) == (201, 200, first.json()["id"])
    for change in ({"args": {"n": 2}}, {"args": {"n": True}}, {"action": "pay"}, {"requester": "lena"}):
        assert (
            world.call("POST", "/v1/requests", body=ASK | {"key": "k", "args": {"n": 1}} | change).status_code
            == 409
        )
    assert world.submit("other-bot", key="k")["id"] != first.json()["id"]


def test_racing_submits_of_one_key_make_one_request(world):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: world.submit(key="raced")["id"], range(16)))) == 1


def test_the_decider_comes_from_the_credential_alone(world):
    request = world.submit(requester="omar")
    assert world.decide(request, "order-bot", by="mei").status_code == 403
    assert world.decide(request, "otto", by="mei").status_code == 422
    for person in ("otto", "ada", "audra", "omar"):
        refusal = world.decide(request, person)
        assert (refusal.status_code, refusal.json()["eligible"]) == (403, ["mei"])
    assert [each.by for each in world.events(request, "refused")] == ["otto", "ada", "audra", "omar"]
    assert world.case(request).is_open


def test_of_many_racing_clicks_one_wins_and_each_loser_is_told_who(world):
    request = world.submit()
    clicks = [("mei", "approve"), ("omar", "reject")] * 6
    with ThreadPoolExecutor(12) as pool:
        responses = list(pool.map(lambda click: world.decide(request, *click), clicks))
    assert sorted(each.status_code for each in responses) == [200] + [409] * 11
    winner = world.case(request).decision.by
    assert all(each.json()["by"] == winner for each in responses if each.status_code == 409)
    assert len(world.events(request, "decided")) == 1


def test_only_its_own_people_see_a_request(world):
    request = world.submit(screenshot=picture(), checkpoint={"step": 3})
    seen = {
        "order-bot": 200,
        "mei": 200,
        "ada": 200,
        "audra": 200,
        "other-bot": 404,
        "otto": 404,
        "nobody": 401,
    }
    for path in ("", "/screenshot"):
        assert {
            who: world.call("GET", f"/v1/requests/{request['id']}{path}", who).status_code for who in seen
        } == seen
    assert (world.read(request)["checkpoint"], world.read(request, "ada")["checkpoint"]) == (
        {"step": 3},
        None,
    )
    assert world.call("GET", "/v1/requests", "otto").json() == {"items": [], "next": None}


def test_pages_cover_every_request_once(world):
    made = [world.submit(task="paged")["id"] for _ in range(5)]
    found, query = [], {"task": "paged", "limit": 2}
    while page := world.call("GET", "/v1/requests", "mei", params=query).json():
        found += [each["id"] for each in page["items"]]
        if page["next"] is None:
            break
        query["cursor"] = page["next"]
    assert found == made[::-1]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{nope", 400, "not JSON"),
        (b'{"action": "a", "title": "\xff"}', 400, "not JSON"),
        (b'{"action": "a", "title": "t", "args": {"n": NaN}}', 400, "not JSON"),
        (b'{"action": "a", "title": "t", "args": {"n": 1e999999}}', 422, "finite"),
        (b'{"action": "a", "title": "t", "args": {"n": ' + b"[" * 100_000, 413, "nest 32"),
        (b'{"action": "a", "title": "t", "args": {"n": ' + b"[" * 33 + b"]" * 33 + b"}}", 413, "nest 32"),
        (b"x" * 16_000_000, 413, "bytes"),
        ([], 422, "object"),
        ({"title": "t"}, 422, "action"),
        (ASK | {"tilte": "t"}, 422, "tilte"),
        (ASK | {"risk": "huge"}, 422, "risk"),
        (ASK | {"confidence": 85}, 422, "0 to 1"),
        (ASK | {"requester": "lina"}, 422, "did you mean 'lena'"),
        (ASK | {"editable": ["amount"]}, 422, "not in args"),
        (ASK | {"args": {"a": 1}, "editable": {"a": {"minimum": "sNaN"}}}, 422, "finite"),
        (ASK | {"on_timeout": "default", "default": True}, 422, "silence never approves"),
        (ASK | {"kind": "choose", "options": [str(n) for n in range(101)]}, 422, "100 options"),
        (ASK | {"kind": "input", "form": {"properties": {"a": {"type": "array"}}}}, 422, "flat JSON Schema"),
        (ASK | {"reasoning": "x" * 270_000}, 413, "256 KB"),
        (ASK | {"checkpoint": "x" * 1_100_000}, 413, "1 MB"),
        (ASK | {"screenshot": "not base64!"}, 422, "base64"),
        (ASK | {"screenshot": picture()[:120]}, 422, "damaged"),
        (ASK | {"screenshot": base64.b64encode(bytes(10_500_000)).decode()}, 413, "10 MB"),
        (ASK | {"screenshot": picture((8000, 5001), "1")}, 413, "40 megapixels"),
        (ASK | {"screenshot": picture(), "mask": [[400, 10, 5, 5]]}, 422, "outside"),
        (ASK | {"revises": "req_0"}, 422, "revises"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_with_its_cause_and_changes_nothing(world, body, status, words):
    before = world.commands.store.redis.zcard(keys.index("all"))
    response = world.call("POST", "/v1/requests", body=body)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert words in response.json()["detail"]
    assert world.commands.store.redis.zcard(keys.index("all")) == before


def test_a_mask_is_applied_before_anything_is_stored(world):
    request = world.submit(screenshot=picture(), mask=[[10, 10, 20, 20]], highlight=[[100, 40, 30, 20]])
    plain, marked = (
        Image.open(
            io.BytesIO(world.call("GET", f"/v1/requests/{request['id']}/screenshot{query}", "mei").content)
        )
        for query in ("", "?marked=true")
    )
    assert plain.getpixel((15, 15)) == marked.getpixel((15, 15)) == (0, 0, 0)
    assert (
        plain.getpixel((115, 36))
        == marked.getpixel((115, 50))
        == (255, 255, 255)
        != marked.getpixel((115, 36))
    )


def test_an_answer_that_does_not_fit_leaves_the_request_open(world):
    request = world.submit(args={"amount": 5, "payee": "a"}, editable={"amount": {"maximum": 10}})
    for args in ({"amount": 11}, {"amount": "7"}, {"amount": 7.5}, {"payee": "b"}, {"extra": 1}):
        refusal = world.decide(request, args=args)
        assert (refusal.status_code, list(refusal.json()["errors"])) == (422, list(args))
    assert world.decide(request, revision=2).json()["code"] == "stale"
    assert world.decide(request, verdict="return").status_code == 422
    assert world.decide(request, args={"amount": 7, "payee": "a"}).json()["status"] == "approved"


def test_people_never_see_a_secret_and_cannot_overwrite_it_with_its_mask(world):
    args = {"command": "deploy --token ghp_" + "a1B2" * 9, "password": "hunter2"}
    request = world.submit(args=args, editable=["command"], title=args["command"])
    shown = world.read(request, "mei")
    assert "a1B2a1B2" not in str(shown) + str(world.events(request)) and "hunter2" not in str(shown)
    assert world.decide(request, args={"command": shown["args"]["command"] + " -v"}).status_code == 422
    assert world.decide(request, args=shown["args"]).status_code == 200
    assert world.read(request)["decision"]["args"] == args


def test_a_secret_field_reaches_only_the_agent_and_only_for_ten_minutes(world):
    secret = {"type": "string", "writeOnly": True}
    form = {"properties": {"code": secret, "spare": secret, "note": {"type": "string"}}}
    request = world.submit(kind="input", form=form)
    answer = world.decide(request, verdict="answer", values={"code": "zebra-493817", "note": "hi"})
    assert answer.json()["decision"]["values"] == {"note": "hi"}
    assert world.read(request)["decision"]["values"] == {"code": "zebra-493817", "note": "hi"}
    world.commands.store.redis.config_set("rdbcompression", "no")
    world.commands.store.redis.save()
    assert b"zebra-493817" not in (world.folder / "redis-server" / "dump.rdb").read_bytes()
    world.advance(minutes=11)
    assert world.read(request)["decision"]["withheld_fields"] == ["code"]


def test_an_approval_is_claimed_once(world):
    request = world.submit()

    def post(path, **body):
        return world.call("POST", f"/v1/requests/{request['id']}/{path}", body=body)

    assert (post("claim").json()["code"], post("result", ok=True).json()["code"]) == (
        "not_approved",
        "not_claimed",
    )
    world.decide(request)
    assert [post("claim", claim_id=each).status_code for each in ("a", "a", "b")] == [200, 200, 409]
    assert [post("result", ok=each).status_code for each in (False, False, True)] == [200, 200, 409]
    assert post("cancel").status_code == 409
    assert exact_json.loads(post("claim").content)["result"]["ok"] is False

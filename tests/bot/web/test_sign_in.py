import json
import socket
import threading
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner
from joserfc.jwk import RSAKey

from handraise.bot.api.app import Server
from handraise.bot.audit import recorded_events
from handraise.bot.commands.handler import Commands
from handraise.bot.web.auth.sign_in_links import sign_in_link
from handraise.cli.admin.login import login
from handraise.util.problem import Problem
from tests.bot.web.browsing import words
from tests.fakes.waiting import eventually
from tests.world import BASE


def is_in(client):
    return client.get("/").status_code == 200


def recorded(world, type):
    return [
        each
        for each in recorded_events(world.commands.store, world.commands.setup.keyring)
        if each.type == type
    ]


def reasons(world):
    return [each.detail["reason"] for each in recorded(world, "refused")]


def test_a_link_survives_prefetching_and_then_works_once(world, visitor):
    world.start()
    link, scanner, mei = sign_in_link(world.commands, "mei", "/?view=open"), visitor(), visitor()
    assert [scanner.request(method, link).status_code for method in ("HEAD", "GET", "GET")] == [200] * 3
    assert not is_in(scanner)
    assert mei.post(link).headers["location"] == "/?view=open"
    assert is_in(mei)
    assert scanner.post(link).status_code == scanner.get(link).status_code == 410
    assert [(each.by, each.via) for each in recorded(world, "signed_in")] == [("mei", "cli")]
    assert reasons(world) == ["spent_link"]


def test_login_prints_a_link_and_suggests_a_name(world, visitor):
    world.start()
    mei = visitor()
    printed = CliRunner().invoke(login, ["mei", "--json", "--config", str(world.config_path)]).stdout
    mei.post(json.loads(printed)["url"])
    assert is_in(mei)
    with pytest.raises(Problem, match="did you mean 'omar'"):
        sign_in_link(world.commands, "omra")


def test_links_and_sessions_expire_and_redis_holds_no_token(world, visitor):
    world.start(sign_in={"session_lifetime": "1h"})
    link, mei = sign_in_link(world.commands, "omar"), visitor("mei")
    stored = " ".join(world.commands.store.redis.keys())
    assert link.rpartition("/")[2] not in stored and mei.cookies["handraise-session"] not in stored
    world.advance(minutes=16)
    assert visitor().post(link).status_code == 410
    assert is_in(mei)
    world.advance(minutes=45)
    assert not is_in(mei)


def test_signing_out_ends_the_session_for_a_copied_cookie_too(world, visitor):
    world.start()
    mei = visitor("mei")
    copy = visitor(cookies=dict(mei.cookies))
    assert is_in(copy)
    mei.submit("/sign-out")
    assert not is_in(copy)
    assert [each.by for each in recorded(world, "signed_out")] == ["mei"]


@pytest.mark.parametrize(
    "change", [{}, {"mei": {"email": "another.mei@example.com"}}], ids=["removed", "replaced"]
)
def test_removing_a_person_ends_their_access_at_once(world, visitor, change):
    request = world.start().submit()
    mei, link = visitor("mei"), sign_in_link(world.commands, "mei")
    people = {name: each for name, each in BASE["people"].items() if name != "mei"} | change
    world.configure(people=people, roles={"finance": ["omar", *change]})
    assert mei.answer(request).url.path == "/sign-in"
    assert visitor().post(link).status_code == 410
    assert world.case(request).is_open
    world.configure(people=BASE["people"])
    assert not is_in(mei)


def test_a_session_holds_at_another_bot(world, visitor):
    request = world.start().submit()
    mei, listener = visitor("mei"), socket.create_server(("127.0.0.1", 0))
    other = Server(Commands.open(world.config_path))
    mei.base_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=other.run, args=([listener],))
    thread.start()
    try:
        assert "Approved by mei" in words(mei.answer(request))
    finally:
        other.should_exit = True
        thread.join()


def test_behind_https_the_cookie_is_secure_and_urls_keep_the_proxy_path(world, visitor):
    world.start(public_url="https://example.com/approvals")
    response = visitor().post(urlsplit(sign_in_link(world.commands, "mei")).path.removeprefix("/approvals"))
    cookie, *attributes = response.headers["set-cookie"].split("; ")
    assert cookie.startswith("__Host-") and {"Secure", "HttpOnly", "SameSite=lax", "Path=/"} <= set(
        attributes
    )
    assert response.headers["location"] == "/approvals/"
    assert 'href="/approvals/static/' in visitor().get("/", headers={"Cookie": cookie}).text


def test_a_form_from_elsewhere_decides_nothing(world, visitor):
    request = world.start().submit()
    mei, path = visitor("mei"), f"/requests/{request['id']}"
    form = {"verdict": "yes", "revision": 1}
    for token, headers in [
        ("", {}),
        (visitor("omar").csrf, {}),
        (mei.csrf, {"Sec-Fetch-Site": "same-site"}),
        (mei.csrf, {"Origin": "https://elsewhere.example"}),
        (mei.csrf, {"Origin": "null"}),
    ]:
        assert mei.post(path, data=form | {"csrf": token}, headers=headers).status_code == 403
    assert (
        visitor()
        .post(sign_in_link(world.commands, "mei"), headers={"Sec-Fetch-Site": "cross-site"})
        .status_code
        == 403
    )
    assert world.case(request).is_open
    assert reasons(world) == ["forged"] * 6
    assert mei.post(path, data=form | {"csrf": mei.csrf}, headers={"Origin": world.url}).status_code == 303


def test_next_never_leaves_the_site(world, visitor):
    world.start()
    mei = visitor("mei")
    for place in (
        "//elsewhere.example",
        "/\\elsewhere.example",
        "https://elsewhere.example",
        "/\t/x",
        "/a\r\nb: c",
    ):
        assert mei.get("/sign-in", params={"next": place}).headers["location"] == "/"


def test_a_link_by_mail_tells_a_stranger_nothing_and_is_limited(world, smtp, visitor):
    world.start()
    world.clock.offset = 600 - world.clock() % 600  # the start of a window of the limits
    client = visitor()

    def ask(who):
        return client.post("/sign-in", data={"who": who, "via": "email", "next": "/?view=paused"})

    assert words(ask("nobody@example.com")) == words(ask(" MEI@example.com "))
    link = smtp.expect_card("mei@example.com").link
    assert client.post(link, data={"confirm": "yes"}).headers["location"] == "/?view=paused"
    assert [ask("Mei").status_code for _ in range(29)] == [200] * 28 + [429]
    eventually(lambda: reasons(world).count("too_many_links") == 24 and len(smtp.mails) == 5)
    assert visitor("omar").csrf, "a good link still works from that address"
    world.advance(minutes=10)
    assert ask("mei").status_code == 200


def test_a_link_by_chat(world, slack, visitor):
    world.start()
    visitor().post("/sign-in", data={"who": "mei", "via": "slack"})
    eventually(lambda: any("Sign in to Handraise" in text for text in slack.private_texts("U_MEI")))


def test_with_oidc_links_are_sent_only_where_the_config_says_so(world, smtp, provider, visitor):
    world.start()
    form = {"who": "mei", "via": "email"}
    assert visitor().post("/sign-in", data=form).status_code == 422
    world.configure(sign_in={"oidc": provider.settings(), "links_via": "email"})
    visitor().post("/sign-in", data=form)
    smtp.expect_card("mei@example.com")


def test_oidc_admits_only_a_verified_known_person_with_a_sound_token(world, provider, visitor):
    world.start()
    mei = provider.account

    def attempt(**state):
        sound = {"account": mei, "id_claims": {}, "signing_key": provider.key, "bare_id_token": False}
        vars(provider).update(sound | state)
        client = visitor()
        status = client.get("/sign-in/oidc", follow_redirects=True).status_code
        assert is_in(client) == (status == 200)
        return status

    assert (
        attempt() == attempt(bare_id_token=True) == attempt(account=mei | {"email": "Mei@Example.com"}) == 200
    )
    assert attempt(account=mei | {"email_verified": False}) == 403
    assert attempt(account=mei | {"email": "mei"}) == attempt(account=mei | {"email": "x@example.com"}) == 403
    for claims in ({"aud": "another"}, {"iss": "https://other.example"}, {"nonce": "old"}, {"exp": 1}):
        assert attempt(id_claims=claims) == 502
    assert attempt(signing_key=RSAKey.generate_key(2048)) == 502
    assert reasons(world) == ["unverified_email"] + ["unknown_person"] * 2 + ["provider"] * 5
    world.configure(sign_in={"oidc": provider.settings(claim="preferred_username")})
    assert attempt(account={"sub": "2", "preferred_username": "omar"}) == 200
    assert [each.by for each in recorded(world, "signed_in")] == ["mei"] * 3 + ["omar"]


def test_an_oidc_callback_counts_only_in_the_browser_that_began_it(world, provider, visitor):
    world.start()
    first, second = visitor(), visitor()
    callback = first.get(first.get("/sign-in/oidc").headers["location"]).headers["location"]
    assert second.get(callback).status_code == 400
    second.get("/sign-in/oidc")
    assert second.get(callback).status_code == 400
    assert first.get(callback).status_code == 303
    assert first.get(callback).status_code == 400


def test_a_scanner_that_submits_a_mailed_link_gets_no_session_and_spends_nothing(world, smtp, visitor):
    world.start()
    link, scanner, mei = sign_in_link(world.commands, "mei", via="email"), visitor(), visitor()
    assert scanner.post(link).status_code == 422
    assert not is_in(scanner)
    assert 'name="confirm"' in mei.get(link).text
    mei.post(link, data={"confirm": "yes"})
    assert is_in(mei)

"""What real providers do: thin ID tokens, ids in place of addresses, and people who are disabled."""

import html
import re
import shutil
import subprocess

import httpx

from tests.bot.web.browsing import words
from tests.fakes.waiting import eventually
from tests.redis_server import free_port

PAUSED = "/?view=paused"


def sign_on(client, page=PAUSED):
    return client.get("/sign-in/oidc", params={"next": page}, follow_redirects=True)


def way_back(response):
    return httpx.URL(html.unescape(re.search(r'class="button" href="(.*?)"', response.text)[1])).params[
        "next"
    ]


def test_okta_says_only_in_userinfo_that_an_address_is_verified(world, provider, visitor):
    world.start()
    provider.omitted = ["email_verified"]
    assert sign_on(visitor()).url == world.url + PAUSED
    for profile, status in (
        ({"sub": "2"}, 502),
        ({"email_verified": False}, 403),
        ({"email": "x@example.com"}, 403),
    ):
        provider.profile = profile
        refused = sign_on(visitor())
        assert (refused.status_code, way_back(refused)) == (status, PAUSED)


def test_entra_by_its_verified_domain_or_by_object_id(world, provider, visitor):
    world.start()
    entra = {"sub": "1", "oid": "0f3a-77", "email": "mei@example.com"}
    for claims, status in (({}, 403), ({"xms_edov": False}, 403), ({"xms_edov": True}, 200)):
        provider.account, provider.id_claims = entra, claims
        assert sign_on(visitor()).status_code == status
    world.configure(sign_in={"oidc": provider.settings(claim="oid", accounts={"omar": "0f3a-77"})})
    assert "omar" in words(sign_on(visitor()))
    provider.account = entra | {"oid": "mei"}
    assert sign_on(visitor()).status_code == 403


def test_a_sign_on_that_took_too_long_keeps_its_page(world, provider, visitor):
    world.start()
    client = visitor()
    away = client.get("/sign-in/oidc", params={"next": PAUSED}).headers["location"]
    world.advance(minutes=11)
    refused = client.get(away, follow_redirects=True)
    assert (refused.status_code, way_back(refused)) == (400, PAUSED)


def test_the_provider_is_asked_again_within_an_hour(world, provider, visitor):
    request, client = world.start().submit(), visitor()
    page = f"/requests/{request['id']}"
    client.csrf = re.search(r'name="csrf" value="(\w+)"', sign_on(client).text)[1]

    def come_back():
        waiting = client.get(page, follow_redirects=True)
        assert "Refund" not in waiting.text
        return client.get(waiting.headers["refresh"].partition("url=")[2], follow_redirects=True)

    world.advance(minutes=59)
    assert client.get(page).status_code == 200
    world.advance(minutes=1)
    assert "nothing was recorded" in words(client.answer(request, back=page))
    assert client.csrf in come_back().text, "it is the same session"
    provider.account = None
    world.advance(minutes=60)
    assert client.get("/live").status_code == 401
    assert come_back().status_code == 400
    assert "refresh" not in client.get(page, follow_redirects=True).headers
    client.answer(request)
    assert world.case(request).is_open


def test_a_provider_on_loopback_is_not_reached_through_a_proxy(world, provider, visitor, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    world.start()
    assert sign_on(visitor()).status_code == 200


def test_a_provider_that_others_wrote_accepts_our_requests_and_we_its_tokens(world, visitor):
    program, port = shutil.which("oidc-provider-mock"), free_port()
    assert program, "oidc-provider-mock is not on PATH. `make dev` installs it."
    issuer, client = f"http://127.0.0.1:{port}", visitor()
    process = subprocess.Popen(
        [
            program,
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
            "--require-nonce",
            "true",
            "--require-registration",
            "true",
        ]
    )

    def register():
        try:
            return client.post(
                f"{issuer}/oauth2/clients", json={"redirect_uris": [f"{world.url}/sign-in/oidc/callback"]}
            ).json()
        except httpx.TransportError:
            return None

    try:
        made = eventually(register)
        world.start(
            sign_in={
                "oidc": {
                    "issuer": issuer,
                    "client_id": made["client_id"],
                    "client_secret": made["client_secret"],
                }
            }
        )
        for sub, verified, status in (("a", False, 403), ("b", True, 200)):
            client.put(f"{issuer}/users/{sub}", json={"email": "mei@example.com", "email_verified": verified})
            response = client.post(sign_on(client).url, data={"sub": sub}, follow_redirects=True)
            assert response.status_code == status, response.text
        assert response.url == world.url + PAUSED
    finally:
        process.terminate()
        process.wait()

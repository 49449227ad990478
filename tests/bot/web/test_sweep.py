"""Every page in the route table, in both languages and at three widths, before and after a live update.

A page is found by its route if that takes no parameter, and otherwise by a link to it or through `examples`.
"""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from fastapi.routing import iter_route_contexts
from playwright.sync_api import expect
from starlette.routing import compile_path

from handraise.bot.api.app import create_app
from handraise.bot.cards.links import personal_link
from handraise.bot.commands.stop_switch import switch
from handraise.bot.enrollment import device_flow
from handraise.bot.web.auth.sign_in_links import sign_in_link
from handraise.bot.web.pages import Pages
from handraise.model.commands import Actor, TakeOver
from handraise.model.request import attachment_digest
from tests.bot.enrollment.enrolling import enroll
from tests.bot.web.browsing import DESKTOP, PHONE, picture, sign_in
from tests.commands import ADMIN
from tests.world import BASE

LAYOUT = Path(__file__).with_name("layout.js").read_text()
RAW = re.compile(r"\d:\d\d UTC|email:@\w+")  # a time in the config's zone, or a destination's key
SIZES = [{"width": 800, "height": 390}, DESKTOP, PHONE]
ORDER = {
    "order": "8812",
    "customer": "Müller & Söhne 贸易有限公司",
    "reason": "lost in transit",
    "amount": 98000,
}
STEPS = [{"to": ["finance"], "via": ["email"]}]
RULES = [
    {"name": "grace", "when": "action == 'pay'", "grace": "5m", "steps": STEPS},
    {"name": "pair", "when": "action == 'pair'", "approvals": 2, "hand_over_to": ["risk"], "steps": STEPS},
    {"name": "rest", "valid_for": "1h", "grants": {"max": "1h"}, "steps": STEPS},
]
# Routes that give a file, or lead elsewhere.
NO_PAGE = {
    "/requests/{id}/screenshot",
    "/requests/{id}/attachment",
    "/requests/{id}/screen/after",
    "/a/{token}/screenshot",
    "/a/{token}/attachment",
    "/sign-in/oidc",
}


def page_routes(world):
    routes = iter_route_contexts(create_app(world.commands).routes)
    is_page = lambda route: getattr(route.endpoint, "__module__", None) == Pages.__module__  # noqa: E731
    return {each.path for each in routes if "GET" in (each.methods or ()) and is_page(each)} - NO_PAGE


def examples(world):
    """Fills every page. Returns the addresses that no link leads to, and a colleague's changes."""
    text = "- a line\n" * 6000
    full = world.submit(
        args=ORDER | {"text": attachment_digest(text)}, attachment=text, editable=["amount"],
        screenshot=picture(), task="job", steps=["Looked " + "x" * 200], confidence=0.9,
    )  # fmt: skip
    granted, paid, pair, lost = (
        world.submit(action=each, args=ORDER) for each in ("tip", "pay", "pair", "refund")
    )
    world.submit(kind="choose", options=["Save", "Save a copy"], risk="critical")
    assert world.decide(granted, grant="30m").is_success
    world.decide(world.submit("other-bot", args=ORDER))
    switch(world.commands, ADMIN, "web", "other-bot", on=True)
    items = [
        {"action": "refund", "title": f"Refund {n}?", "args": ORDER, "editable": ["amount", "reason"]}
        for n in range(3)
    ]
    plan = world.call("POST", "/v1/plans", body={"title": "March clean-up", "items": items}).json()
    screen = world.submit(action="login", kind="take_over")
    world.commands.apply(screen["id"], TakeOver(Actor("mei", "web", signed_in=True), "take"))
    enroll(world.commands)
    _, code = device_flow.start(world.commands, "desktop", "127.0.0.1")
    world.settle()

    def colleague_acts():
        for request, verdict in ((paid, "approve"), (pair, "approve"), (lost, "reject")):
            assert world.decide(request, "omar", verdict, feedback="As agreed by phone " * 6).is_success
        world.decide(plan["items"][0], "omar")
        world.decide(world.submit("other-bot", title="A latecomer"), "omar")

    link = personal_link(world.commands.setup, full["id"], "mei")
    others = [plan["url"], screen["url"], f"{screen['url']}/screen", f"/enroll?code={code}"]
    views = [f"/?view={each}" for each in ("open", "paused", "closed")]
    return [link, f"{full['url']}?find=line", paid["url"], pair["url"], *views, *others], colleague_acts


def faults_of(page):
    words = page.locator("main").inner_text()
    found = [(page.url, "not in the reader's words", each[0]) for each in RAW.finditer(words)]
    for size in SIZES:
        page.set_viewport_size(size)
        # A page that sizes itself by script hears of it with the next frame.
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        found += [(page.url, size["width"], each) for each in page.evaluate(LAYOUT)]
    return found


@pytest.mark.parametrize("locale", ["en-US", "zh-CN"])
def test_no_control_is_covered_and_nothing_is_clipped(world, smtp, provider, new_page, locale):
    smtp.unknown.add("omar@example.com")
    sign_in_settings = {"oidc": provider.settings(), "links_via": "email"}
    world.start(
        enrollment={"roles": ["finance"]},
        rules=RULES,
        roles=BASE["roles"] | {"admin": ["ada", "mei"]},
        sign_in=sign_in_settings,
    )
    addresses, colleague_acts = examples(world)
    routes = {each: compile_path(each)[0] for each in page_routes(world)}
    page, faults, seen = new_page(locale=locale), [], set()

    def route_of(address):
        path = urlsplit(address).path
        return path if path in routes else next((each for each in routes if routes[each].match(path)), None)

    def visit(address):
        """Returns the links to pages of kinds that have not been seen."""
        response = page.goto(address if "://" in address else world.url + address)
        if response.ok or route_of(address) == "/sign-in/oidc/callback":  # which is the page of a problem
            seen.add(route_of(page.url))
        faults.extend(faults_of(page))
        links = page.evaluate("[...document.links].map(link => link.href)")
        return [each for each in links if each.startswith(world.url)]

    for address in ("/sign-in", "/sign-in/oidc/callback", sign_in_link(world.commands, "mei")):
        visit(address)
    sign_in(page, world, "mei")
    links = visit("/")
    world.call("PUT", "/v1/people/mei/away", "mei", {"until": "3d"})
    links += [link for address in addresses for link in visit(address)]
    bare = sorted(each for each in routes if "{" not in each)
    while links or bare:
        address = links.pop() if links else bare.pop()
        if route_of(address) in routes.keys() - seen:
            links += visit(address)
    assert routes.keys() - seen == set(), "link to these pages, or add them to `examples` or NO_PAGE"

    # Only these: a browser allows six connections to a host, and each open page holds one.
    world.call("DELETE", "/v1/people/mei/away", "mei")
    tabs = {}
    for address, sign in {
        "/?view=open": "main .settled",
        "/operations": "#held .row + .row",
        addresses[2]: "#banner time",
        addresses[3]: "#notes dt",
        addresses[7]: "#plan-head .notice",
    }.items():
        tab = page.context.new_page()
        tab.set_viewport_size(SIZES[0])
        # A page that sizes itself by script hears of it with the next frame.
        tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        tab.goto(address if "://" in address else world.url + address)
        tab.keyboard.press("*")
        tabs[tab] = sign
    page.close()
    colleague_acts()
    for tab, sign in tabs.items():
        expect(tab.locator(sign).first).to_be_visible()
        faults += faults_of(tab)
    assert faults == []


def test_the_sweep_sees_a_covered_button_and_a_clipped_amount(browser):
    page = browser.new_page()
    page.set_content(
        "<button>End</button><a href=x style='position: fixed; inset: 0'></a>"
        "<p style='height: 4px; overflow: hidden'>98,000</p>"
    )
    assert [each.split()[0] for each in page.evaluate(LAYOUT)] == ["covered", "clipped:"]
    page.close()

"""A person at the web pages: in a real Chromium, or as a bare HTTP client that runs no script."""

import html
import io
import re
import shutil
from base64 import b64encode
from contextlib import contextmanager

import httpx
from PIL import Image
from playwright.sync_api import sync_playwright

from handraise.bot.web.auth.sign_in_links import sign_in_link
from tests.fakes.waiting import eventually

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 720}


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need Chromium on PATH; on Debian: apt install chromium"
    loopback_only = [
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=loopback_only)
        yield browser
        browser.close()


def sign_in(page, world, person, path="/"):
    page.goto(sign_in_link(world.commands, person, path))
    page.get_by_role("button").first.click()
    page.wait_for_url(world.url + path)
    return page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(locator):
    """With the mouse, where the control is drawn: whatever lies on top of it gets the click."""
    locator.page.wait_for_load_state()
    locator.evaluate("control => control.scrollIntoView({block: 'center'})")
    box = eventually(locator.bounding_box)
    locator.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


class Visitor(httpx.Client):
    def __init__(self, world, person=None, **options):
        super().__init__(base_url=world.url, timeout=60, trust_env=False, verify=False, **options)
        self.csrf = ""
        if person:
            assert self.post(sign_in_link(world.commands, person)).status_code == 303
            self.csrf = re.search(r'name="csrf" value="(\w+)"', self.get("/").text)[1]

    def submit(self, path, **fields):
        return self.post(path, data={"csrf": self.csrf, **fields}, follow_redirects=True)

    def answer(self, request, verdict="yes", revision=1, **fields):
        return self.submit(f"/requests/{request['id']}", verdict=verdict, revision=revision, **fields)

    def read(self, path, **query):
        response = self.get(path, params=query or None)
        assert response.status_code == 200, response.text
        return words(response)


def words(response):
    """The page's text, without its markup."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def picture(width=400, height=200):
    file = io.BytesIO()
    Image.new("RGB", (width, height), "lightblue").save(file, "PNG")
    return b64encode(file.getvalue()).decode()

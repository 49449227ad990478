"""A site on loopback under any name that ends in .test, and a person who answers while it changes."""

import io
import queue
import shutil
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from PIL import Image

LAUNCH = {
    "executable_path": shutil.which("chromium"),
    "args": [
        "--no-proxy-server",
        "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
}

# Playwright's sync API belongs to the agent's thread, so the page fetches the test's scripts itself.
HEAD = """<!doctype html><meta charset=utf-8><title>Invoices</title>
<style>body { font: 16px/24px sans-serif; margin: 20px }
  td, th { padding: 4px 12px; text-align: left }</style>
<script>
  clicks = [];
  addEventListener("click", (event) => clicks.push(event.composedPath()[0].id));
  addEventListener("submit", (event) => event.target.getAttribute("action") || event.preventDefault());
  if (top == self) setInterval(async () => {
    const script = await (await fetch("/script")).text();
    if (script) try { (0, eval)(script) } finally { fetch("/ran", { keepalive: true }) }
  }, 150);
</script>"""


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.visits = {}, []
        self.scripts, self.ran = queue.SimpleQueue(), threading.Semaphore(0)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def url(self, path="/", host="shop.test"):
        return f"http://{host}:{self.server_port}{path}"

    def add(self, path, body, host="shop.test"):
        self.pages[path] = HEAD + body
        return self.url(path, host)

    def run(self, script):
        self.scripts.put(script)
        assert self.ran.acquire(timeout=60), "no page ran the script"

    def handle_error(self, *_):
        """A page that is left drops its connections."""

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, url, body = self.server, urlsplit(self.path), ""
        if url.path == "/script":
            body = "" if site.scripts.empty() else site.scripts.get()
        elif url.path == "/ran":
            site.ran.release()
        elif url.path != "/favicon.ico":
            site.visits.append((self.headers["Host"].partition(":")[0], url.path))
            body = site.pages.get(url.path, "<title>Blank</title>")
        self.send_response(302 if url.path == "/redirect" else 200)
        if url.path == "/redirect":
            self.send_header("Location", parse_qs(url.query)["to"][0])
        if url.path.endswith(".csv"):
            self.send_header("Content-Disposition", "attachment")
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


def yes(change=None, **fields):
    """One answer, given after the script `change` has run in the page."""
    return change, {"verdict": "approve", **fields}


@contextmanager
def person(world, site, *answers):
    """Gives the requests as they come. Any beyond `answers` is rejected."""
    asked, failures, over = [], [], threading.Event()

    def answer():
        while not over.is_set():
            for request in world.call("GET", "/v1/requests", params={"status": "open"}).json()["items"]:
                change, fields = answers[len(asked)] if len(asked) < len(answers) else yes(verdict="reject")
                asked.append(request["request"] | {"id": request["id"]})
                try:
                    if change:
                        site.run(change)
                    response = world.decide(request, **fields)
                    assert response.status_code == 200, response.text
                except AssertionError as error:
                    failures.append(error)
                    world.decide(request, verdict="reject")
            time.sleep(0.1)

    thread = threading.Thread(target=answer, daemon=True)
    thread.start()
    try:
        yield asked
    finally:
        over.set()
        thread.join()
    assert not failures


def picture(world, request):
    png = world.call("GET", f"/v1/requests/{request['id']}/screenshot", "mei").content
    return Image.open(io.BytesIO(png)).convert("RGB")

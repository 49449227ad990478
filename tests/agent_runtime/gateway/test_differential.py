"""Calls made from real servers' schemas arrive and return the same, straight or through a gateway."""

import json
import os
import random
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from jsonschema import Draft202012Validator

from tests.agent_runtime.gateway.running import Wire, entry, serving
from tests.node import npm_program
from tests.world import World

SERVERS = ["filesystem", "everything", "git", "playwright", "notion", "sql"]
ROUNDS = int(os.environ.get("DIFFERENTIAL_ROUNDS", "2"))
# These report on their own process, or leave a timer running.
LEFT_OUT = {"get-env", "toggle-simulated-logging", "toggle-subscriber-updates", "get_file_info"}
TEXTS = ["a", "你好 😀", "[1, 2]", "5", "two\nlines", 'say "no"', "null"]
# Whatever could reach out or run is chosen from these, and never left to its default.
GIVEN = {
    "url": ["{api}/page"],
    "data": ["data:text/plain;base64,YQ=="],
    "function": ["() => document.title"],
    "code": ["async page => page.title()"],
    "filename": ["saved.png"],
    "path": ["a.txt", "b.txt", "folder", "."],
    "repo_path": ["."],
    "target": ["e2", "e99"],
    "time": [0],
    "duration": [0],
    "width": [500],
    "height": [400],
    "sql": [
        "SELECT * FROM t",
        "INSERT INTO t VALUES ('你好', 19.99)",
        "UPDATE t SET b = b + 0.01",
        "nonsense",
    ],
}
PASSING = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.-]+Z?|\d+:\d\d:\d\d|\d+ms\b|\w{32}\.tmp")


class Api(BaseHTTPRequestHandler):
    """Notion's, as an echo, and a page for the browser."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        is_page = self.path in ("/page", "/favicon.ico")
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if is_page else "application/json")
        self.end_headers()
        said = json.dumps({"method": self.command, "path": self.path, "body": body})
        self.wfile.write(b"<title>Shop</title><input aria-label=Note>" if is_page else said.encode())

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *line):
        pass


def value_for(schema, root, chance, api, name="", depth=0):
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    if name in GIVEN and schema.get("type") in ("string", "number", "integer"):
        given = chance.choice(GIVEN[name])
        return given.replace("{api}", api) if isinstance(given, str) else given
    if "const" in schema or "enum" in schema:
        return chance.choice(schema.get("enum") or [schema["const"]])
    if forms := schema.get("anyOf") or schema.get("oneOf"):
        return value_for(chance.choice(forms), root, chance, api, name, depth)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match chance.choice(kind) if isinstance(kind, list) else kind:
        case "object":
            return {
                key: value_for(each, root, chance, api, key, depth + 1)
                for key, each in schema.get("properties", {}).items()
                if key in schema.get("required", ())
                or (key in GIVEN and "default" in each)
                or (depth < 4 and chance.random() < 0.5)
            }
        case "array":
            count = schema.get("minItems", 0) + chance.randrange(2)
            items = schema.get("items", {})
            return [
                value_for(items, root, chance, api, name.removesuffix("s"), depth + 1) for _ in range(count)
            ]
        case "integer" | "number" as kind:
            return max(schema.get("minimum", 1), 1) + chance.choice(
                [0, 1] if kind == "integer" else [0, 0.99]
            )
        case "boolean":
            return chance.random() < 0.5
        case "null":
            return None
    return chance.choice(TEXTS)


def prepared(name, folder, api):
    """An entry for the server, in a folder of its own, with what it receives copied to `received`."""
    (work := folder / "work").mkdir(parents=True)
    (work / "a.txt").write_text("a\n")
    env = {"BASE_URL": api, "NOTION_TOKEN": "none", "HOME": str(folder)}
    if name == "git":
        env |= {f"GIT_{who}_DATE": "2026-01-01T00:00:00" for who in ("AUTHOR", "COMMITTER")}
        (folder / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "First"]):
            subprocess.run(["git", *words], cwd=work, env=os.environ | env, check=True)
    with closing(sqlite3.connect(folder / "shop.db")) as db:
        db.execute("CREATE TABLE t (a, b)")
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    (folder / "local.json").write_text(json.dumps({"browser": {"launchOptions": {"args": [only_loopback]}}}))
    browser = "--headless --isolated --no-sandbox --executable-path /usr/bin/chromium --config ../local.json"
    command = {
        "filesystem": [*npm_program("mcp-server-filesystem"), "."],
        "everything": [*npm_program("mcp-server-everything"), "stdio"],
        "git": [sys.executable, "-m", "mcp_server_git", "--repository", "."],
        "playwright": [*npm_program("playwright-mcp"), *browser.split(), "--timeout-settle", "0"],
        "notion": npm_program("notion-mcp-server"),
        "sql": [*npm_program("dbhub", 22), "--dsn", f"sqlite://{folder}/shop.db"],
    }[name]
    return entry(["sh", "-c", 'tee ../received | "$@"', "sh", *command], env=env, cwd=str(work))


@pytest.fixture(scope="module")
def api():
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("differential")


@pytest.fixture(scope="module")
def reach(root, api, tmp_path_factory):
    entries = {name: prepared(name, root / "behind" / name, api) for name in SERVERS}
    with closing(World(tmp_path_factory.mktemp("service"))) as world:
        world.start(rules=[{"name": "all", "autonomy": "allow"}])
        with serving(world, root, entries) as reach:
            yield reach


def comparable(response):
    outcome = json.dumps({key: response.get(key) for key in ("result", "error")}, sort_keys=True)
    return PASSING.sub("", outcome.replace("/behind/", "/direct/"))


def calls_in(path):
    messages = map(json.loads, path.read_bytes().splitlines())
    calls = [each["params"] for each in messages if each.get("method") == "tools/call"]
    return json.dumps([{key: value for key, value in each.items() if value != {}} for each in calls])


@pytest.mark.parametrize("name", SERVERS)
def test_both_ways_agree(name, reach, root, api):
    own, chance, done = prepared(name, root / "direct" / name, api), random.Random(name), 0
    opening = threading.Thread(target=lambda: clients.append(reach(name)))
    clients = []
    opening.start()
    with Wire([own["command"], *own["args"]], os.environ | own["env"], cwd=own["cwd"]) as direct:
        opening.join()
        (behind,) = clients
        tools = direct.reply(direct.send("tools/list"))["result"]["tools"]
        assert behind.ask("tools/list")["result"]["tools"] == tools
        # The browser is slow, and needs a page first.
        tools.sort(key=lambda tool: (tool["name"] != "browser_navigate", tool["name"] == "browser_close"))
        rounds = 1 if name == "playwright" else max(ROUNDS, 20 // len(tools))
        for tool in [each for each in tools if each["name"] not in LEFT_OUT] * rounds:
            schema = tool["inputSchema"]
            made = (value_for(schema, schema, chance, api) for _ in range(100))
            arguments = next(filter(Draft202012Validator(schema).is_valid, made))
            through = behind.start(tool["name"], arguments)
            straight = direct.call(tool["name"], arguments)
            assert comparable(through.result()) == comparable(straight), (tool["name"], arguments)
            done += not straight.get("result", {"isError": True}).get("isError")
        behind.http.delete(behind.url, headers=behind.headers)
    assert calls_in(root / "behind" / name / "received") == calls_in(root / "direct" / name / "received")
    assert done >= len(tools) / 3, "too few of the calls did anything"

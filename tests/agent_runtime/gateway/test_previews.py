"""The recipe for files and a database in examples/gateway, and an entry's own preview."""

import json
import sqlite3
from contextlib import closing

import pytest
from ruamel.yaml import YAML

from tests.agent_runtime.gateway.running import ECHO, entry, outcome, received, serving, text
from tests.agents import ROOT
from tests.bot.cards.test_cards import card_of, lines
from tests.bot.web.browsing import Visitor
from tests.fakes.waiting import eventually
from tests.node import npm_program
from tests.world import World

EXAMPLE = ROOT / "examples/gateway"
PROGRAMS = {"files": "mcp-server-filesystem", "db": "dbhub"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    rules = YAML(typ="safe").load(EXAMPLE / "team-rules.yaml")["rules"]
    with closing(World(tmp_path_factory.mktemp("service"))) as world:
        yield world.start(rules=[*rules, {"name": "the-rest", "steps": [{"to": ["mei"]}]}])


@pytest.fixture(scope="module")
def db(folder):
    with closing(sqlite3.connect(folder / "shop.db", isolation_level=None)) as db:
        db.execute("CREATE TABLE orders (id, paid)")
        db.executemany("INSERT INTO orders VALUES (?, 0)", [(n,) for n in range(10)])
        yield db


@pytest.fixture(scope="module")
def reach(service, folder, db):
    entries = json.loads((EXAMPLE / "servers.json").read_text())["mcpServers"]
    installed = json.loads((ROOT / "tests/npm/package.json").read_text())["dependencies"]
    for name, each in entries.items():  # the same packages as npx would fetch
        _, package, *rest = each["args"]
        assert tuple(package.rsplit("@", 1)) in installed.items()
        each |= entry([*npm_program(PROGRAMS[name], 22), *rest])
    look = {"tool": "look", "arguments": {"file": "{order.file}"}, "label": "Order", "signal": "order"}
    entries["shop"] = entry(ECHO, preview={"refund": look | {"read_only": True}, "unmarked": [look]})
    variables = {"REPORTS": str(folder), "DATABASE_URL": f"sqlite://{folder}/shop.db"}
    with serving(service, folder, entries, **variables) as reach:
        yield reach


@pytest.fixture(scope="module")
def files(reach):
    return reach("files")


def asked_again(service, first):
    service.decide(first)
    assert outcome(service, first) == (False, "not run, since what the card showed has changed")
    return eventually(service.open_requests)[0]


def test_a_write_shows_a_diff_and_a_change_to_the_file_asks_again(service, files, folder):
    (report := folder / "report.txt").write_text("one\ntwo\n")
    call = files.start("write_file", {"path": str(report), "content": "one\n2\n"})
    (first,) = service.open_requests()
    card = card_of(service, first)
    assert ("content", None, "@@ -1,2 +1,2 @@\n one\n-two\n+2") in lines(card)
    assert (
        "Create a new file" in {e.label: e.text for e in card.passages}["The tool, in its server's own words"]
    )
    assert "two" not in json.dumps(first), "the agent may read its request, but was not let read the file"

    report.write_text("one\ntwo\nthree\n")
    second = asked_again(service, first)
    assert report.read_text() == "one\ntwo\nthree\n"
    assert lines(card_of(service, second, "zh-CN"))[0] == ("上次批准后已有变化", None, "是")
    with closing(Visitor(service, "mei")) as visitor:
        page = visitor.read(f"/requests/{second['id']}")
    assert "-three" in page and "own words Create a new file" in page and "Changed since" in page
    service.decide(second, args={"content": "one\n2\nthree\n"})
    call.result()
    assert report.read_text() == "one\n2\nthree\n"


def test_an_edit_shows_the_servers_own_dry_run_and_a_new_file_says_so(service, files, folder):
    (note := folder / "note.txt").write_text("a\nb\n")
    for tool, arguments, expected in [
        (
            "edit_file",
            {"path": str(note), "edits": [{"oldText": "b", "newText": "c"}]},
            "@@ -1,2 +1,2 @@\n a\n-b\n+c",
        ),
        ("write_file", {"path": str(folder / "new.txt"), "content": "a"}, "No"),
    ]:
        before = note.read_text()
        call = files.start(tool, arguments)
        (request,) = service.open_requests()
        assert lines(card_of(service, request))[0][2] == expected and note.read_text() == before
        assert service.decide(request, args={"path": "elsewhere"}).status_code == 422
        service.decide(request)
        assert not call.result()["result"].get("isError")
    assert note.read_text() == "a\nc\n" and (folder / "new.txt").exists()


def test_a_change_to_rows_shows_how_many(service, reach, db):
    client = reach("db")
    assert '"n": 10' in text(client.call("execute_sql", {"sql": "SELECT count(*) AS n FROM orders"}))
    assert "no-whole-tables" in text(
        client.call("execute_sql", {"sql": "UPDATE orders SET paid = 1 WHERE 1=1"})
    )
    call = client.start(
        "execute_sql", {"sql": "UPDATE orders SET paid = 1 WHERE id > 6 AND 'matched 0' <> ''"}
    )
    (first,) = service.open_requests()
    assert lines(card_of(service, first))[0] == ("Rows that it meets", None, "3")
    db.execute("INSERT INTO orders VALUES (11, 0)")
    second = asked_again(service, first)
    assert service.case(second).request.signals["rows"] == 4
    assert db.execute("SELECT sum(paid) FROM orders").fetchone() == (0,)
    service.decide(second)
    call.result()
    assert db.execute("SELECT sum(paid) FROM orders").fetchone() == (4,)


def test_an_entrys_own_preview_runs_only_what_is_read_only(service, reach, folder):
    (folder / "order").write_text("Total 40, password=hunter2-4f9a8b")
    arguments, shop = {"order": {"file": str(folder / "order")}}, reach("shop")
    for tool, label, said in [("refund", "Order", "Total 40"), ("unmarked", "No preview", "read-only")]:
        call = shop.start(tool, arguments)
        (request,) = service.open_requests()
        first = lines(card_of(service, request))[0]
        assert first[0] == label and said in first[2] and "hunter2" not in first[2]
        assert ("order" in service.case(request).request.signals) == (tool == "refund")
        service.decide(request)
        assert received(call.result()) == arguments

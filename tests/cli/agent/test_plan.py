import json
import os
from decimal import Decimal

import pytest

from handraise.cli.agent.plan_file import read_plan_file
from handraise.util.problem import Problem
from tests.agents import Agents, output

CLEAN = "action,title,order_id,amount,gift\nrefund,退款 1,007,1200.50,true\nrefund,Refund 2,8,3,\n"
ITEMS = [
    {
        "action": "refund",
        "title": "退款 1",
        "args": {"order_id": "007", "amount": Decimal("1200.50"), "gift": True},
    },
    {"action": "refund", "title": "Refund 2", "args": {"order_id": "8", "amount": 3}},
]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n\r\n,,,,\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").replace(",", " , ").encode(),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace("\n", ";\n")).encode(),
        CLEAN.replace("action,title,order_id,amount", "ACTION,Title,Order ID,Amount")
        .replace("true", "TRUE")
        .encode(),
        CLEAN.replace("1200.50", '"1,200.50"').encode(),
        CLEAN.replace(",", ";").replace("1200.50", "1.200,50").encode(),
        CLEAN.replace(",", ";").replace("1200.50", "1200,5").encode(),
        CLEAN.replace("1200.50", "１２００．５０").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(data):
    assert read_plan_file(data) == {"items": ITEMS}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"amount;order\n1,200;7", "Line 2: '1,200' under amount is unclear"),
        (b"amount;order\n40;6\n1.200;7", "Line 3: '1.200' under amount is unclear"),
        (b"amount;order\n1.50;6\n2,50;7", "Line 3: '2,50' under amount is unclear"),
        (b"amount\nEUR\n12.50\n3", "Line 2: 'EUR' under amount"),
        (b"amount\n$12.00", "unclear"),
        (b"amount\n12.00\n(40.00)", "Line 3"),
        (b"amount\n12\n#REF!", "Line 3"),
        (b"order,amount\n1,40\n2,12\nTotal,52", "Line 4 looks like a total"),
        ("order,amount,to\n1,0.33,a\n合计：,0.3,\n2,1,b".encode(), "Line 3 looks like a total"),
        (b"order,amount\n1,40\n2,12.50\n,52.50", "Line 4 looks like a total"),
        (b"March,\norder,amount\n1,40", "any title"),
        (b"March\n\norder;amount\n1;40", "any title"),
        (b"order\n1.23457E+11", "unclear"),
        (b"amount\n1,200", "under no heading"),
        (b"amount,Amount\n1,2", "Two columns"),
        (b'title\n"open\na\nb', "Line 2 cannot be read.*Check its quotes"),
        pytest.param(b"amount\n" + b"$1\n" * 1001, "1,000 items", id="rows"),
        pytest.param(b"[" + b"{}," * 1000 + b"{}]", "1,000 items", id="items"),
        pytest.param(b"a," * 1000 + b"a\n1", "1,000 columns", id="columns"),
        (b"title\n", "a row for each item"),
        (CLEAN.encode("gbk"), "CSV UTF-8"),
        (b"[1]", "a list of requests"),
    ],
)
def test_what_is_unclear_is_refused(data, words):
    with pytest.raises(Problem, match=words):
        read_plan_file(data)


def test_an_item_that_only_resembles_a_total_stays_and_whole_amounts_take_cents():
    items = read_plan_file(b"to,amount\nShell,10\nTotal,20.50\nBP,30.50")["items"]
    assert [str(each["args"]["amount"]) for each in items] == ["10.00", "20.50", "30.50"]


def test_run_works_under_a_plan_from_a_file(world, tmp_path):
    agents, task = Agents(world.start(), "http"), {"HANDRAISE_TASK": "release"}
    (file := tmp_path / "Release.csv").write_text(
        f"command,cwd\necho one,{os.getcwd()}\necho two,{os.getcwd()}\n"
    )

    def command(*words):
        return agents.python("-m", "handraise", *words, env=task)

    asking = command("plan", file, "--action", "shell", "--exclusive", "--json")
    first, second = world.open_requests(2)
    world.decide(first)
    world.decide(second, verdict="reject")
    assert [each["status"] for each in json.loads(output(asking, 1))["items"]] == ["approved", "rejected"]
    one, three = (command("run", "shell", "Run?", "--", "echo", each) for each in ("one", "three"))
    assert (output(one), output(three, 1)) == ("one\n", "")

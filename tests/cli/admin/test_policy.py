"""handraise test, check and explain, on the example of a company."""

import shutil
from pathlib import Path

import pytest

from tests.cli.running import handraise

EXAMPLE = Path(__file__).parents[3] / "examples" / "company"


@pytest.fixture
def company(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE, tmp_path / "company")
    monkeypatch.chdir(tmp_path / "company")


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new, 1))


def test_the_example_passes_without_secrets_and_leaves_nothing_behind(company):
    secrets = """connectors:
  slack: {bot_token: "${SLACK_BOT}", app_token: "${SLACK_APP}"}
  email: {host: "${SMTP_HOST}", port: "${SMTP_PORT}", from: "${SENDER}"}
redis: ${REDIS_URL_OF_PRODUCTION}
secret_key: ${KEY}
"""
    edit("handraise.yaml", "agents:", f"{secrets}agents:")
    edit("handraise.yaml", "{to: [finance]}", '{to: [finance], via: ["slack:C1", email]}')
    before = set(Path().iterdir())
    check, run = handraise("check"), handraise("test", "cases.yaml")
    assert check.code == 0 and "people: 8" in check.out and "SHOP_BOT_TOKEN" in check.out
    assert (run.code, run.out.strip()) == (0, "7 passed, 0 failed")
    assert set(Path().iterdir()) == before


def test_a_failure_says_what_differs_and_which_rules_no_case_reached(company):
    edit("handraise.yaml", "> 2000", ">= 2000")
    edit("people.csv", "lena@example.com,omar", "lena@example.com,nico")
    run = handraise("test", "cases.yaml")
    assert run.code == 1 and "5 passed, 2 failed" in run.out
    assert "rule: expected small-refunds, got large-refunds" in run.out
    assert "asked: expected omar, then mei + wei; got nico, then mei + wei" in run.out
    assert "No case reached: small-refunds" in run.out


def test_files_stand_in_for_what_only_the_network_has(company):
    edit("handraise.yaml", "{file: people.csv}", '{url: "${PEOPLE_URL}"}')
    edit("handraise.yaml", "file: shops.csv", "url: http://127.0.0.1:9/shops.csv")
    assert "only the network" in handraise("test", "cases.yaml").out
    assert handraise("test", "cases.yaml", "--people", "people.csv", "--table", "shops=shops.csv").code == 0


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "cases.yaml",
            "outcome: allow",
            "outcom: allow",
            "case 1 (a small refund goes ahead): expect.outcom",
        ),
        ("cases.yaml", "{outcome: refused}", "{}", "expects nothing"),
        ("cases.yaml", "{action: refund,", "{acton: refund,", "acton"),
        ("cases.yaml", "- name: a large", "-name: a large", "cases.yaml:4"),
        ("shops.csv", "0107", "0042", "shops.csv: rows 2 and 3"),
    ],
)
def test_a_bad_file_is_not_a_failed_case(company, file, old, new, message):
    edit(file, old, new)
    run = handraise("test", "cases.yaml")
    assert run.code == 2 and message in run.err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" && args.amount > 2000", "", "handraise.yaml:20: rules[1]: 'small-refunds' is never reached"),
        ("to: [finance]", "to: [finanse]", "did you mean 'finance'"),
        (".owner", ".Owner", "shops has no column 'Owner'"),
        ("tables.shops", "tables.shop", "unknown table 'shop'"),
        ("    stages:", "    approvals: 2\n    stages:", "belongs inside each stage"),
        ('manager"}', 'manager", amongst: x}', "to[0].amongst: unknown key; did you mean 'among'"),
        ("> 2000", "> ${LIMIT}", "LIMIT is not set"),
        ("workdays: CN", "workdays: Mars", "no holidays are known"),
    ],
)
def test_check_finds(company, old, new, message):
    edit("handraise.yaml", old, new)
    run = handraise("check")
    assert run.code == 1 and message in run.err


def test_explain_fits_a_screen(company):
    missed = "".join(f"  - {{name: r{n}, when: action == 'a{n}', autonomy: deny}}\n" for n in range(300))
    edit("handraise.yaml", "rules:\n", f"rules:\n{missed}")
    edit("people.csv", "sam,", "".join(f"f{n},,,,,finance\n" for n in range(300)) + "sam,")
    out = handraise("explain", "refund", "--arg", "amount=20000", "--requester", "lena").out
    assert len(out.splitlines()) <= 24 and max(map(len, out.splitlines())) < 120
    assert "people[requester].manager = omar" in out and "Stage 2, finance" in out and "294 more" in out

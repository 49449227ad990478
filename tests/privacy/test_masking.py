import sys

import pytest
import regex

from handraise.privacy.invisible import unspelt, visible
from handraise.privacy.masking import without_secrets

X = "hunter2"


def test_whatever_unicode_calls_ignorable_is_spelt_out():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    for character in regex.findall(r"[\p{Default_Ignorable_Code_Point}\u2800]", everything):
        assert visible(f"a{character}b") == f"a\\u{ord(character):04x}b"


@pytest.mark.parametrize(
    "gap", ["\u3164" * 300, " " * 300, "\u3000" * 30, "\n" * 9, " \n" * 5, "\t" * 20, "\u0301" * 50]
)
def test_what_pushes_text_out_of_sight_is_spelt_out_and_survives_an_edit(gap):
    text = f"ls{gap}; rm -r data"
    shown = visible(text)
    assert "\\u" in shown and len(shown) < 80 and shown.endswith("; rm -r data")
    assert unspelt(shown.replace("data", "logs"), text) == text.replace("data", "logs")


@pytest.mark.parametrize("text", ["def f():\n\n\n        pass", "\u3000\u3000你好", "⚠️ Tiếng Việt हिन्दी ที่นี่"])
def test_ordinary_text_stays(text):
    assert visible(text) == text


@pytest.mark.parametrize(
    "value",
    [
        ["mysql", "--password", X],
        ["mysql", "--password", f"a b;{X}"],
        ["mysql", "-u", "root", f"-p{X}"],
        ["curl", "-u", f"bob:{X}", "https://example.com"],
        ["redis-cli", "-a", X],
        ["X-Api-Key", X, "Accept", "text/html"],
        [["X-Api-Key", X], ["password", X]],
        [{"Name": "DB_PASSWORD", "Value": X}, {"ParameterKey": "DbPassword", "ParameterValue": X}],
        {"command": "curl", "args": ["-u", f"bob:{X}"]},
        f"Command {['mysql', '--password', X]} failed, as did {['curl', '-u', f'bob:{X}']}",
        f'[["X-Api-Key", "{X}"]]',
    ],
)
def test_a_secret_named_by_its_neighbour_is_masked(value):
    shown = without_secrets(value)
    assert X not in str(shown) and without_secrets(shown) == shown


def test_a_neighbour_hides_nothing_else():
    for value in (
        ["kubectl", "delete", "secret", "db", "-n", "prod"],
        ["password", "email"],
        ["rm", "--token", "/data"],
        ["psql", "--password", "--host", "db"],
        ["docker", "run", "-u", "1:1", "-p", "80:80"],
    ):
        assert without_secrets(value) == value
    assert without_secrets(["ssh", "db", "--token", "x1; reboot"])[-1] == "••••; reboot"

"""The parser, against bash itself: where it says "plain", bash runs exactly the listed commands."""

import random
import re
import shutil
import subprocess

import pytest

from handraise.agent_runtime.hooks.effects.lines import follow
from handraise.agent_runtime.hooks.effects.paths import Folders, Guarded
from handraise.agent_runtime.hooks.shell import read_line


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("ls -l", [["ls", "-l"]]),
        (
            "git log HEAD~1 | head -5 && echo 'a; b' \"c d\"e\\ f",
            [["git", "log", "HEAD~1"], ["head", "-5"], ["echo", "a; b", "c de f"]],
        ),
        ("make 2>&1 || true # why\ncat 文件.txt;", [["make"], ["true"], ["cat", "文件.txt"]]),
        ('grep -n "a\\|b" --include=x.py', [["grep", "-n", "a\\|b", "--include=x.py"]]),
    ],
)
def test_plain_lines(line, commands):
    assert read_line(line) == (commands, True)


@pytest.mark.parametrize(
    "line",
    [
        *["", "ls $HOME", 'ls "$(pwd)"', "ls `pwd`", "ls ~", "ls *.py", "ls {a,b}", "ls $'a'", "cat <(ls)"],
        *["A=1 ls", "A=1", "export A=1", "ls > out", "ls >&out", "cat < in", "cat <<E\nx\nE", "ls &", "(ls)"],
        *[
            "eval ls",
            "source x",
            "time ls",
            "! ls",
            "printf -v 'a[$(x)]' y",
            "test -v 'a[$(x)]'",
            "f() { ls; }",
        ],
        *["ls 'open", "ls &&", "l\\\ns", "ls\rx", "ls \u202ex", "(" * 5000],
    ],
    ids=lambda line: repr(line[:30]),
)
def test_lines_that_do_more_than_their_words(line):
    assert not read_line(line).plain


def test_commands_are_found_at_any_depth():
    commands = read_line("A=1 echo $(rm -r 'my data') > x; if true; then \"cu\"rl y; fi").commands
    assert commands == [["echo", "$(rm -r 'my data')"], ["rm", "-r", "my data"], ["true"], ["curl", "y"]]


WORDS = ["aa", "bb", "-x", "1", "2", "k=v", "é", "'q r'", '"s t"', "''", "a/b", "%", ",", "@", "+", "^", ":x"]
ODD = [
    *" \t\n\\'\"#$`~=*?[]{}()<>&|;!-",
    "\\\n",
    "\\ ",
    "2>&1",
    ">&2",
    "$x",
    "$(bb)",
    "\\\\",
    '\\"',
    "&&",
    " #",
]
JOINS = [" ; ", ";", " && ", "\n", " | ", "|", " # c\n", " 2>&1 | ", " &&\n"]
# With no PATH, bash hands every command to this function, so that nothing is ever run.
RECORDER = r"""
command_not_found_handle() {
  printf -v words '%s\x1f' "$@"
  printf '%s\x1e' "${words//$'\n'/$'\x1d'}" >&9  # one write, or a pipeline's records would mingle
}
PATH=/nowhere; x=expanded; enable -n [ :
while IFS= read -r -d '' line; do
  ( eval -- "$line"; wait ) </dev/null >/dev/null 2>&1; printf '\0' >&9
done 9>&1
"""


def generated_lines(count):
    pick = random.Random(15)
    for _ in range(count):
        commands = [[pick.choice(["aa", "bb"]), *pick.choices(WORDS, k=pick.randrange(4))] for _ in range(3)]
        line = "".join(" ".join(words) + pick.choice(JOINS) for words in commands[: pick.randrange(3)])
        line += " ".join(commands[2])
        for _ in range(pick.randrange(4)):
            place = pick.randrange(len(line) + 1)
            line = line[:place] + pick.choice(ODD) + line[place:]
        yield line


def test_bash_runs_exactly_what_a_plain_line_lists(tmp_path, count=1500):
    (tmp_path / "aa").touch()  # for a pattern to match
    readings = {line: read_line(line) for line in generated_lines(count)}
    plain = {
        line: commands
        for line, (commands, is_plain) in readings.items()
        # Bash would run neither a path nor the second half of `||` through the recorder.
        if is_plain and "||" not in line and not any("/" in words[0] for words in commands)
    }
    assert count / 5 < len(plain) < count * 0.8
    command, lines = [shutil.which("bash"), "--norc", "-c", RECORDER], "".join(f"{each}\0" for each in plain)
    records = subprocess.run(
        command, input=lines, cwd=tmp_path, text=True, capture_output=True, env={}
    ).stdout
    for (line, commands), record in zip(plain.items(), records.split("\0")[:-1], strict=True):
        ran = [each.replace("\x1d", "\n").split("\x1f")[:-1] for each in record.split("\x1e")[:-1]]
        assert sorted(ran) == sorted(commands), line
    assert [each.name for each in tmp_path.iterdir()] == ["aa"]


def test_bash_runs_nothing_that_an_understood_line_does_not_list(tmp_path, count=1500):
    folders = Folders(str(tmp_path), str(tmp_path), Guarded((), (), ()))
    # Nothing that would make bash write a file, or run a path, comes near it.
    lines = [each for each in generated_lines(count) if not re.search(r"[/~]|>(?!&[12]\s)", each)]
    found = {line: follow(line, str(tmp_path), folders) for line in lines}
    listed = {line: each.programs for line, each in found.items() if "unknown" not in each.marks}
    assert len(listed) > count / 5
    command, given = [shutil.which("bash"), "--norc", "-c", RECORDER], "".join(f"{each}\0" for each in listed)
    records = subprocess.run(
        command, input=given, cwd=tmp_path, text=True, capture_output=True, env={}
    ).stdout
    for (line, programs), record in zip(listed.items(), records.split("\0")[:-1], strict=True):
        ran = [each.replace("\x1d", "\n").split("\x1f")[:-1] for each in record.split("\x1e")[:-1]]
        width = 1 if re.search("[$`]", line) else None
        assert all(words[:width] in [each[:width] for each in programs] for words in ran), line

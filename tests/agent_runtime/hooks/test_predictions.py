"""What a card says that an edit will do, held against what each real client then does."""

import json
import random
import subprocess

import pytest

from tests.agent_runtime.hooks.clients import CLIENTS, Claude, Codex
from tests.agent_runtime.hooks.models import Model

pytestmark = pytest.mark.usefixtures("only_loopback")

TEXTS = [
    b"a = 1  # old\nb = 2\nc = 3\n",
    b"a = 1  # old\r\nb = 2\r\nc = 3\r\n",
    b"b = 2\na = 1  # old",
    b"caf\xe9 = 0\n" + b"x\n" * 9 + b"a = 1  # old\nb = 2\n",
    "\ufeffa = 1  # old\nb = 2 “so”\n".encode(),
]
EDITS = [("  # old", ""), ("b = 2", ""), ("# old", "$& $1 \\n"), ("a = 1", "a = 9\n"), ("old", "new  ")]
PATHS = [
    "{}",
    "./{}",
    "@{}",
    "~/{}",
    "deep/../{}",
    "link/../{}",
    "link/{}",
    "%61{}",
    " {}",
    "@.gemini/{}",
    "ROOT/{}",
]


def files_in(*folders):
    return {str(each): each.read_bytes() for folder in folders for each in folder.rglob("*f[0-9][0-9].txt")}


def as_shown(data):
    return data.decode(errors="backslashreplace").replace("\r\n", "\n")


def patched(text, diff, folder):
    (folder / "text").write_bytes(text.encode())
    subprocess.run(
        ["patch", "-s", "--fuzz=0", "text"], input=f"{diff}\n".encode(), cwd=folder, check=bool(diff)
    )
    return (folder / "text").read_bytes().decode()


def calls_for(client, path, old, new):
    """With no `old`, a write."""
    if client.name == "codex":
        return [Codex().script("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{new}*** End Patch")]
    edit = {"file_path": path} | ({"content": new} if old is None else {"old_string": old, "new_string": new})
    if client.name == "copilot":
        edit = {"path": path} | ({"file_text": new} if old is None else {"old_str": old, "new_str": new})
        return [("create" if old is None else "edit", edit)]
    if client.name == "opencode":
        edit = {"filePath": path} | (
            {"content": new} if old is None else {"oldString": old, "newString": new}
        )
        return [("write" if old is None else "edit", edit)]
    if client.name == "qwen":
        return [("read_file", {"file_path": path}), ("write_file" if old is None else "edit", edit)]
    if client.name == "gemini":
        return [("write_file", edit) if old is None else ("replace", edit | {"instruction": "So."})]
    return [("Read", {"file_path": path}), ("Write" if old is None else "Edit", edit)]


def cards(world):
    views = world.call("GET", "/v1/requests", params={"limit": 200}).json()["items"]
    return [each["args"] for each in reversed(views) if each["request"]["action"] == "file.write"]


@pytest.fixture
def allowing(policed):
    policed.configure(rules=[{"name": "all", "autonomy": "allow"}])
    return policed


@CLIENTS
def test_each_file_ends_up_as_its_card_said(allowing, project, start, tmp_path, client):
    (project / "deep/er").mkdir(parents=True)
    (project / "link").symlink_to(project / "deep/er")
    chance, calls = random.Random(1), []
    pairs = chance.sample(
        [(text, edit) for text in TEXTS for edit in EDITS],
        {"codex": 0, "claude": 12, "gemini": 12}.get(client.name, 3),
    )
    for number, (text, edit) in enumerate([*pairs, (TEXTS[0], EDITS[0]), (TEXTS[3], EDITS[3])], 10):
        (project / f"f{number}.txt").write_bytes(text)
        calls += calls_for(client, f"{project}/f{number}.txt", *edit) if client.name != "codex" else []
    for number, form in enumerate(PATHS, 50):
        (project / f"f{number}.txt").write_bytes(TEXTS[0])
        path = form.format(f"f{number}.txt").replace("ROOT", str(project))
        calls += calls_for(client, path, None, "written\n")
    before = files_in(project)
    with Model(calls) as model:
        assert start(client, model).wait(200) == 0
    after = files_in(project, tmp_path / "home")
    shown = {each["path"]: each["diff"] for each in cards(allowing)}
    changed = [path for path in after if after[path] != before.get(path)]
    # Qwen Code takes only absolute paths.
    assert len(changed) >= (3 if client.name == "qwen" else 5) + len(pairs) and set(changed) <= shown.keys()
    for path in changed:
        assert patched(as_shown(before.get(path, b"")), shown[path], tmp_path) == as_shown(after[path]), path


def test_a_move_onto_a_file_shows_what_that_file_loses(allowing, project, start, tmp_path):
    hunks = ["@@\n-a\n+A", "@@ b\n-a\n+A\n@@\n+end", "@@\n-a\n+A\n*** End of File", " a\n-b"]
    calls = []
    for number, hunk in enumerate(hunks):
        (project / f"from{number}").write_text("a\nb\na\nc\na")
        (project / f"keep{number}").write_text("a day's work\nb\n")
        patch = f"*** Update File: from{number}\n*** Move to: keep{number}\n{hunk}"
        calls.append(Codex().script("apply_patch", f"*** Begin Patch\n{patch}\n*** End Patch"))
    with Model(calls) as model:
        assert start(Codex(), model).wait(120) == 0
    shown = {each["path"]: each["diff"] for each in cards(allowing)}
    for kept in (project / f"keep{number}" for number in range(len(hunks))):
        assert "-a day's work" in shown[str(kept)]
        assert patched("a day's work\nb\n", shown[str(kept)], tmp_path) == kept.read_text()


def test_a_notebooks_card_shows_what_the_cell_held(allowing, project, start):
    cells = [
        {"cell_type": "markdown", "id": name, "metadata": {}, "source": [f"{name}\n"]}
        for name in ("a", "b", "c")
    ]
    notebook = project / "book.ipynb"
    notebook.write_text(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}))
    calls = []
    for edit in ({"cell_id": "b"}, {"cell_id": "cell-0", "edit_mode": "delete"}):
        calls += [("Read", {"file_path": str(notebook)})]
        calls += [("NotebookEdit", {"notebook_path": str(notebook), "new_source": "new\n"} | edit)]
    with Model(calls) as model:
        assert start(Claude(), model).wait(120) == 0
    assert ["".join(each["source"]) for each in json.loads(notebook.read_text())["cells"]] == ["new\n", "c\n"]
    assert [each["diff"].split("\n")[1:] for each in cards(allowing)] == [["-b", "+new"], ["-a"]]

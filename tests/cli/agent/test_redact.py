import json

import pytest
from click.testing import CliRunner
from PIL import Image

from handraise.cli.agent.redact import redact
from tests.redaction.sheet import Sheet


def run(*arguments):
    return CliRunner().invoke(redact, list(map(str, arguments)))


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture
def sheet():
    return Sheet((300, 70)).write(10, 10, "Call ", "13800138000").write(10, 40, "Badge ", "EMP-20417")


def test_one_file(tmp_path, sheet):
    sheet.image.save(tmp_path / "in.png")
    result = run(tmp_path / "in.png", tmp_path / "new/out.png", "--pattern", r"EMP-\d+", "--json")
    assert result.exit_code == 0
    png = (tmp_path / "new/out.png").read_bytes()
    assert sheet.hidden(png, "13800138000") and sheet.hidden(png, "EMP-20417")
    assert len(json.loads(result.stdout)[0]["covered"]) == 2


def test_a_folder_keeps_its_shape_and_a_bad_file_loses_nothing_else(tmp_path, sheet):
    source = tmp_path / "in"
    (source / "订单").mkdir(parents=True)
    for name in ("a.png", "a.jpg", "订单/[b].JPG"):
        sheet.image.save(source / name)
    (source / "0\x1b[2J.png").write_bytes(b"not a picture")
    (source / "notes.txt").write_text("13800138000")
    before = files(source)

    result = run(source, tmp_path / "out")

    assert result.exit_code == 1
    assert "Redacted 3 of 4" in result.stdout
    assert "not an image" in result.stderr and "\x1b[2J" not in result.stderr
    written = files(tmp_path / "out")
    assert set(written) == {"a.png", "a.jpg.png", "订单/[b].png"}
    assert all(sheet.hidden(png, "13800138000") for png in written.values())
    assert files(source) == before


def test_a_second_run_does_not_take_in_its_own_results(tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "a.png")
    assert [run(tmp_path, tmp_path / "out").exit_code for _ in range(2)] == [0, 0]
    assert set(files(tmp_path)) == {"a.png", "out/a.png"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in/a.png in/a.png", "overwrite the original"),
        ("in/a.png in", "overwrite the original"),
        ("in in", "overwrite the original"),
        ("in link", "overwrite the original"),
        ("in/a.png out.jpg", "name it out.png"),
        ("in out.png", "has to be a folder"),
        ("gone out", "no file or folder gone"),
        ("empty out", "holds no PNG"),
        ("in out --pattern (", "not a regular expression"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("in")
    Image.new("RGB", (9, 9)).save("in/a.png")
    before = files(tmp_path)
    result = run(*arguments.split())
    assert result.exit_code == 2
    assert message in result.stderr
    assert files(tmp_path) == before

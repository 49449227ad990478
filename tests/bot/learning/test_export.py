"""`handraise export`, and the example that trains on it."""

import base64
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont
from pycocotools.coco import COCO

from handraise.model.images import to_png
from handraise.util.problem import Problem

LEFT, RIGHT = [10, 10, 96, 32], [120, 10, 96, 32]
EXAMPLE = Path(__file__).parents[3] / "examples/training/fine_tune.py"


def screen(seed, label="Save", clock=""):
    """Two buttons in a dark theme, with their text to the left. No two seeds draw them alike."""
    chance, picture = random.Random(seed), Image.new("RGB", (240, 80), "white")
    draw = ImageDraw.Draw(picture)
    for x, y, width, height in (LEFT, RIGHT):
        draw.rectangle((x, y, x + width, y + height), fill=tuple(chance.randint(20, 90) for _ in "rgb"))
        place = (x + 8 + chance.randint(-1, 1), y + 16 + chance.randint(-1, 1))
        draw.text(place, label, fill="white", font=ImageFont.load_default(15), anchor="lm")
    draw.text((10, 60), clock, fill="black")
    return base64.b64encode(to_png(picture)).decode()


def element(office, screenshot, **fields):
    usual = {"highlight": [LEFT], "suggested": "Save", "confidence": 0.6, "scanned": True}
    return office.ask(screenshot=screenshot, **usual | fields)


def export(office, folder, *flags):
    summary = json.loads(office.command("export", folder, "--json", *flags))
    return summary, [json.loads(line) for line in (folder / "items.jsonl").read_bytes().splitlines()]


def test_each_way_of_answering_gives_the_persons_label(office, tmp_path):
    office.answer(element(office, screen(1)))
    office.answer(element(office, screen(2)), "return", correction={"label": "取消"})
    office.answer(
        element(office, screen(3), args={"label": "Save"}, editable=["label"]), args={"label": "OK"}
    )
    options = [{"id": "a", "label": "Save", "box": LEFT}, {"id": "b", "label": "Save as", "box": RIGHT}]
    choice = element(office, screen(4), kind="choose", options=options, suggested="a", highlight=[])
    office.answer(choice, choice="b")
    office.answer(element(office, screen(5)), "reject")
    office.answer(element(office, screen(6)), correction={"point": [130, 20]})
    office.answer(element(office, screen(7), highlight=[[200, -5, 96, 32]]))
    office.answer(element(office, screen(8), suggested=None))
    element(office, screen(9))
    summary, items = export(office, tmp_path / "out")
    assert [(item["label"], item["box"]) for item in items] == [
        ("Save", LEFT),
        ("取消", LEFT),
        ("OK", LEFT),
        ("Save as", RIGHT),
        (None, LEFT),
        (None, LEFT),
        ("Save", [200, 0, 40, 27]),
    ]
    assert {(item["predicted"], item["score"], item["source"]) for item in items} == {("Save", 0.6, "person")}
    assert (items[3]["predicted_box"], items[5]["point"]) == (LEFT, [130, 20])
    assert summary == {"items": 7, "labelled": 5, "images": 7, "left_out": {}}
    coco = COCO(str(tmp_path / "out/coco.json"))
    (note,) = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(catNms=["取消"])))
    assert (len(coco.anns), note["bbox"]) == (5, LEFT)
    with Image.open(tmp_path / "out" / coco.imgs[note["image_id"]]["file_name"]) as picture:
        assert to_png(picture) == base64.b64decode(screen(2))  # with no highlight drawn on


def test_duplicates_rules_and_unscanned_screens_are_left_out(office, tmp_path):
    office.answer(element(office, screen(1, clock="9:00")))
    office.answer(element(office, screen(1, clock="9:00")), correction={"label": "Send"})
    office.answer(element(office, screen(1, clock="9:05"), suggested="Send"))
    office.answer(element(office, screen(2), scanned=False))
    office.rule(autonomy="allow")
    element(office, screen(3))
    element(office, screen(1, clock="9:00"))
    summary, items = export(office, tmp_path / "plain")
    assert [(item["label"], item["copies"]) for item in items] == [("Send", 3)]
    assert summary["left_out"] == {"duplicate": 2, "unscanned": 1, "automatic": 2}
    assert len(list((tmp_path / "plain/images").iterdir())) == 1
    _, items = export(office, tmp_path / "all", "--automatic", "--unscanned")
    assert [(each["source"], each["label"]) for each in items] == [
        ("person", "Send"),
        ("person", "Save"),
        ("rule", None),
    ]
    assert len(COCO(str(tmp_path / "all/coco.json")).anns) == 2
    assert export(office, tmp_path / "none", "--agent", "other-bot")[1] == []
    with pytest.raises(Problem, match="not an empty folder"):
        office.command("export", tmp_path / "all")


def test_no_secret_or_personal_data_is_exported(office, tmp_path):
    token = "ghp_" + "a1B2" * 9
    case = element(office, screen(1), suggested=f"Copy {token}", title=token, mask=[RIGHT])
    office.answer(case, correction={"label": "Call 13812345678"})
    _, (item,) = export(office, tmp_path / "out")
    text = "".join(path.read_text("utf-8") for path in (tmp_path / "out").glob("*.json*"))
    assert token not in text
    assert "13812345678" not in text
    with Image.open(tmp_path / "out" / item["image"]) as picture:
        assert picture.crop((120, 10, 216, 42)).getbbox() is None


def test_the_example_does_better_on_held_out_items_after_fine_tuning(office, tmp_path):
    for seed in range(60):
        label = ("Save", "Send", "Cancel", "Retry")[seed % 4]
        office.answer(element(office, screen(seed, label)), correction={"label": label})
    export(office, tmp_path / "out")
    command = [sys.executable, EXAMPLE, tmp_path / "out"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    print(report)
    _, before, after = map(int, re.findall(r"(\d+)%", report))
    assert "Trained on 42 items; accuracy on 18 held-out" in report
    assert before < 60 < 85 < after

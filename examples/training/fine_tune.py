"""Fine-tunes a small element classifier on an export, and tests it on items that it never saw.

    pip install scikit-learn
    handraise export data
    python fine_tune.py data [--font NotoSansCJK-Regular.ttc]

The starting model stands in for a general one: it has seen each label only as dark text on a pale button.
"""

import argparse
import json
import random
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GroupShuffleSplit

SIZE = (48, 16)
LEAST_IMAGES = 8


def features(picture: Image.Image) -> np.ndarray:
    pixels = np.asarray(picture.convert("L").resize(SIZE), dtype=float).ravel()
    return (pixels - pixels.mean()) / (pixels.std() + 1)


def plain_button(label: str, font: Path | None, chance: random.Random) -> Image.Image:
    size = chance.randint(13, 16)
    face = ImageFont.truetype(font, size) if font else ImageFont.load_default(size)
    button = Image.new("L", (96, 32), chance.randint(220, 255))
    centre = (48 + chance.randint(-2, 2), 16 + chance.randint(-1, 1))
    ImageDraw.Draw(button).text(centre, label, fill=0, font=face, anchor="mm")
    return button


def element(folder: Path, item: dict) -> Image.Image:
    x, y, width, height = item["box"]
    with Image.open(folder / item["image"]) as screenshot:
        return screenshot.crop((x, y, x + width, y + height))


def main() -> None:
    parser = argparse.ArgumentParser(description="Fine-tune an element classifier on an export.")
    parser.add_argument("folder", type=Path, help="written by `handraise export`")
    parser.add_argument("--font", type=Path, help="a font that can draw the labels; Chinese needs one")
    options = parser.parse_args()
    if not (options.folder / "items.jsonl").is_file():
        sys.exit(f"{options.folder} has no items.jsonl. Run `handraise export {options.folder}` first.")
    with (options.folder / "items.jsonl").open(encoding="utf-8") as lines:
        items = [item for item in map(json.loads, lines) if item["label"] is not None]
    labels, images = np.array([item["label"] for item in items]), [item["image"] for item in items]
    if len(set(images)) < LEAST_IMAGES or len(set(labels)) < 2:
        sys.exit(f"This needs labelled items from {LEAST_IMAGES} screenshots, with two labels or more.")
    seen = np.array([features(element(options.folder, item)) for item in items])
    # Split by screenshot, so that no held-out element has a neighbour among those trained on.
    train, held_out = next(GroupShuffleSplit(test_size=0.3, random_state=0).split(seen, groups=images))

    chance = random.Random(0)
    words = sorted(set(labels)) * 60
    model = SGDClassifier(loss="log_loss", learning_rate="constant", eta0=0.002, random_state=0)
    model.fit([features(plain_button(word, options.font, chance)) for word in words], words)
    before = model.score(seen[held_out], labels[held_out])
    for _ in range(50):
        model.partial_fit(seen[train], labels[train])
    after = model.score(seen[held_out], labels[held_out])

    agent = np.mean([items[index]["predicted"] == labels[index] for index in held_out])
    print(f"Trained on {len(train)} items; accuracy on {len(held_out)} held-out items:")
    print(f"  the agent's own labels  {agent:.0%}")
    print(f"  before fine-tuning      {before:.0%}")
    print(f"  after fine-tuning       {after:.0%}")


if __name__ == "__main__":
    main()

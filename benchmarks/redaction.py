"""How much personal data redaction hides, how much else it spares, and what it costs.

    python benchmarks/redaction.py [--seed N] [--count N]    pages drawn here, at 1080p and at 4K
    python benchmarks/redaction.py --pages FOLDER            pages from `redaction_templates`, or your own

FOLDER holds PNG files and truth.json: {"file.png": {"items": [{"kind": "amounts",
"chars": [[x0, y0, x1, y1], ...]}]}}, with one box for each character of a value. A face or a QR code has
one "area" instead. The kinds "decoys", "amounts" and "other text" should stay in sight,
and any other should be hidden.
"""

import argparse
import json
import resource
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from redaction_pages import draw_pages
from targets import report

from handraise.model.images import open_picture
from handraise.redaction import ocr, pictures, prepare_screenshot

TO_KEEP = ("decoys", "amounts", "other text")
TARGETS = {
    "numbers": 99, "names": 98, "unlabelled names": 90, "faces": 90, "addresses": 95, "decoys": 98,
    "amounts": 100,
}  # fmt: skip

Sample = tuple[Image.Image, list[dict]]
Seconds = tuple[float, float]  # on the clock, and of CPU


def timed(work: Callable, *args: object) -> tuple[Seconds, object]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*args)
    return (time.perf_counter() - wall, time.process_time() - cpu), result


def share_covered(before: np.ndarray, after: np.ndarray, box: list[int]) -> float:
    """Of one character's strokes, from the pixels alone."""
    area = np.s_[box[1] : box[3], box[0] : box[2]]
    if np.array_equal(before[area], after[area]):
        return 0  # a stroke that was drawn in black is no cover
    # With its neighbours, since the box of an "l" holds more ink than paper.
    paper = np.median(before[box[1] : box[3], max(0, box[0] - 4) : box[2] + 4])
    strokes = np.abs(before[area] - paper)
    filled = after[area] == 0
    # A black stroke on white is black already; it is covered only if its row is.
    filled &= (filled.mean(axis=1) > 0.8)[:, None] | (before[area] > 0)
    return float(filled[strokes >= strokes.max() / 2].mean())


class Run:
    def __init__(self, name: str, samples: Iterable[Sample]) -> None:
        self.name = name
        self.right, self.all = Counter[str](), Counter[str]()
        self.first: list[Seconds] = []
        self.again: list[Seconds] = []
        self.images: list[Image.Image] = []
        for image, items in samples:
            ocr.forget()
            pictures.forget()
            seconds, prepared = timed(prepare_screenshot, image)
            self.first.append(seconds)
            self.score(image, open_picture(prepared.png), items)
            self.again.append(timed(prepare_screenshot, with_small_change(image, items))[0])
            self.images += [image][: 6 - len(self.images)]

    def score(self, image: Image.Image, redacted: Image.Image, items: list[dict]) -> None:
        before, after = (np.asarray(each.convert("L"), np.int16) for each in (image, redacted))
        for item in items:
            if "area" in item:
                right = is_blacked_out(after, item)
            else:
                shares = [share_covered(before, after, box) for box in item["chars"]]
                right = max(shares) <= 0.1 if item["kind"] in TO_KEEP else min(shares) >= 0.9
            groups = [
                item["kind"],
                *["of all these, cut short"] * (item.get("cut", 0) and item["kind"] not in TO_KEEP),
            ]
            self.all.update(groups)
            self.right.update(groups * right)

    def targets(self) -> list[tuple]:
        return [
            (f"{self.name}, % of {group} right", 100 * self.right[group] / self.all[group], "at least", least)
            for group, least in TARGETS.items()
            if self.all[group]
        ]

    def report(self) -> None:
        print(f"{self.name}, {len(self.first)} pages")
        for group, count in sorted(self.all.items()):
            name, right = f"{group} {'kept' if group in TO_KEEP else 'hidden'}", self.right[group]
            print(f"  {name:32}{right / count:.1%}  ({right}/{count})")
        print(f"  {'a new screen':32}{spelled(median(self.first))}")
        gain = ratio(self.first, self.again)
        print(f"  {'after a small change':32}{spelled(median(self.again))}; {gain} faster")


def is_blacked_out(after: np.ndarray, item: dict) -> bool:
    """The middle of a portrait, or nearly all of a QR code."""
    x0, y0, x1, y1 = item["area"]
    rim = round((x1 - x0) * (0.35 if item["kind"] == "faces" else 0.1))
    return bool(
        (after[y0 + rim : y1 - rim, x0 + rim : x1 - rim] == 0).mean() > 0.7 + 0.25 * (item["kind"] != "faces")
    )


def drawn_pages(seed: int, count: int, size: tuple[int, int]) -> Iterable[Sample]:
    for _, page in draw_pages(seed, count, size):
        kinds = [
            "numbers" if each["pii"] else "amounts" if each["kind"] == "amount" else "decoys"
            for each in page.items
        ]
        yield page.image, [item | {"kind": kind} for item, kind in zip(page.items, kinds, strict=True)]


def with_small_change(image: Image.Image, items: list[dict]) -> Image.Image:
    """Something typed over the start of a value in the middle of the page."""
    changed, texts = image.copy(), [item for item in items if "chars" in item]
    x, top, _, bottom = texts[len(texts) // 2]["chars"][0]
    pen = ImageDraw.Draw(changed)
    pen.rectangle((x, top, x + 3 * (bottom - top), bottom), "white")
    pen.text((x, top), "15000", "#222222", font_size=0.8 * (bottom - top))
    return changed


def median(times: list[Seconds]) -> Seconds:
    return statistics.median(wall for wall, _ in times), statistics.median(cpu for _, cpu in times)


def spelled(seconds: Seconds) -> str:
    return f"median {seconds[0]:.2f} s ({seconds[1]:.2f} s of CPU)"


def ratio(slow: list[Seconds], quick: list[Seconds]) -> str:
    wall, cpu = (a / b for a, b in zip(median(slow), median(quick), strict=True))
    return f"{wall:.1f}x ({cpu:.1f}x in CPU)"


def saved_pages(folder: Path) -> Iterable[Sample]:
    for name, page in json.loads((folder / "truth.json").read_text(encoding="utf-8")).items():
        yield Image.open(folder / name).convert("RGB"), page["items"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pages", type=Path)
    parser.add_argument("--seed", type=int, default=400)
    parser.add_argument("--count", type=int, default=36, help="there are six layouts")
    args = parser.parse_args()
    loading, _ = timed(lambda: prepare_screenshot(Image.new("RGB", (64, 64)), redact=True))
    print(f"loading the models: {loading[0]:.1f} s")

    sources = {str(args.pages): saved_pages(args.pages)} if args.pages else {
        name: drawn_pages(args.seed, args.count, size)
        for name, size in (("1080p", (1920, 1080)), ("4K", (3840, 2160)))
    }  # fmt: skip
    runs = []
    for name, samples in sources.items():
        runs.append(Run(name, samples))
        runs[-1].report()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    targets = [each for run in runs for each in run.targets()]
    if not args.pages:
        targets.append(("time against a default rapidocr pass", against_rapidocr(runs[0]), "at most", 1))
        targets += [
            (
                f"{run.name}, times faster after a small change",
                median(run.first)[0] / median(run.again)[0],
                "at least",
                5,
            )
            for run in runs
        ]
    report([*targets, ("peak memory, MB", peak / 2**20, "at most", 1500)])


def against_rapidocr(run: Run) -> float:
    from rapidocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "error"})
    engine(run.images[0])
    plain, ours = [timed(engine, image)[0] for image in run.images], run.first[: len(run.images)]
    print(f"one default rapidocr pass, first {len(plain)} pages: {spelled(median(plain))}")
    print(f"redaction of the same pages: {spelled(median(ours))}; {ratio(plain, ours)} faster")
    return median(ours)[0] / median(plain)[0]


if __name__ == "__main__":
    main()

"""How much personal data redaction hides, how much else it spares, and what it costs.

    python benchmarks/redaction.py [--seed N] [--count N]    pages drawn here, at 1080p and at 4K
    python benchmarks/redaction.py --pages FOLDER            pages of your own

FOLDER holds PNG files and truth.json: {"file.png": {"items": [{"kind": "amount", "pii": false,
"chars": [[x0, y0, x1, y1], ...]}]}}, with one box for each character of a value.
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

from handraise.core.picture import open_picture
from handraise.redaction import ocr, prepare_screenshot

Sample = tuple[Image.Image, list[dict]]
Seconds = tuple[float, float]  # on the clock, and of CPU


def timed(work: Callable, *args: object) -> tuple[Seconds, object]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*args)
    return (time.perf_counter() - wall, time.process_time() - cpu), result


def share_covered(before: np.ndarray, after: np.ndarray, box: list[int]) -> float:
    """Of one character's strokes, from the pixels alone."""
    area = np.s_[box[1] : box[3], box[0] : box[2]]
    strokes = np.abs(before[area] - np.median(before[area]))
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
            seconds, prepared = timed(prepare_screenshot, image)
            self.first.append(seconds)
            self.score(image, open_picture(prepared.png), items)
            self.again.append(timed(prepare_screenshot, with_small_change(image, items))[0])
            self.images += [image][: 6 - len(self.images)]

    def score(self, image: Image.Image, redacted: Image.Image, items: list[dict]) -> None:
        before, after = (np.asarray(each.convert("L"), np.int16) for each in (image, redacted))
        for item in items:
            shares = [share_covered(before, after, box) for box in item["chars"]]
            right = min(shares) >= 0.9 if item["pii"] else max(shares) <= 0.1
            groups = ["hidden" if item["pii"] else "untouched", *(["amounts"] * (item["kind"] == "amount"))]
            self.all.update(groups)
            self.right.update(groups * right)

    def share(self, group: str) -> float:
        return self.right[group] / max(1, self.all[group])

    def report(self) -> None:
        print(f"{self.name}, {len(self.first)} pages")
        for group, label in (("hidden", "personal values hidden"), ("untouched", "decoys untouched")):
            counts = f"{self.right[group]}/{self.all[group]}"
            print(f"  {label:26}{self.share(group):.1%}  ({counts}){TARGETS[group]}")
        print(
            f"  {'amounts masked':26}{self.all['amounts'] - self.right['amounts']} of {self.all['amounts']}"
        )
        print(f"  {'a new screen':26}{spelled(median(self.first))}")
        gain = ratio(self.first, self.again)
        print(f"  {'after a small change':26}{spelled(median(self.again))}; {gain} faster")


TARGETS = {"hidden": "  target 99%", "untouched": "  target 98%"}


def with_small_change(image: Image.Image, items: list[dict]) -> Image.Image:
    """Something typed over the start of a value in the middle of the page."""
    changed = image.copy()
    x, top, _, bottom = items[len(items) // 2]["chars"][0]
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
        name: ((page.image, page.items) for _, page in draw_pages(args.seed, args.count, size))
        for name, size in (("1080p", (1920, 1080)), ("4K", (3840, 2160)))
    }  # fmt: skip
    runs = []
    for name, samples in sources.items():
        runs.append(Run(name, samples))
        runs[-1].report()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory: {peak / 2**20:.0f} MB  target 1500")

    from rapidocr import RapidOCR

    engine, run = RapidOCR(params={"Global.log_level": "error"}), runs[0]
    engine(run.images[0])
    plain, ours = [timed(engine, image)[0] for image in run.images], run.first[: len(run.images)]
    print(f"one default rapidocr pass, first {len(plain)} pages: {spelled(median(plain))}")
    print(f"redaction of the same pages: {spelled(median(ours))}; {ratio(plain, ours)} faster")


if __name__ == "__main__":
    main()

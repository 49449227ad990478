"""People's answers about elements, as training data."""

import hashlib
import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace
from PIL import Image

from handraise.bot.commands.handler import Commands
from handraise.model.case import YES, Case, Screenshot
from handraise.model.request import Box
from handraise.privacy.masking import without_personal, without_secrets
from handraise.routing.autonomy.answers import by_people, treatment
from handraise.routing.autonomy.budget import DAY
from handraise.routing.autonomy.labels import labelled
from handraise.store.blobs.screenshots import Screenshots
from handraise.store.requests.lookup import all_cases
from handraise.util import exact_json
from handraise.util.problem import invalid

FORMAT = 1


class Item(Struct, frozen=True, kw_only=True):
    """One line of items.jsonl. docs/guides/learning.md explains each field."""

    format: int = FORMAT
    request: str
    at: datetime
    agent: str
    action: str
    image: str
    width: int
    height: int
    scanned: bool
    box: Box
    predicted: str | None
    predicted_box: Box | None
    score: float | None
    source: Literal["person", "rule"]
    status: str
    label: str | None
    point: tuple[int, int] | None
    copies: int = 1


class Exported(Struct, frozen=True):
    items: int
    labelled: int  # by people; these are also in coco.json
    images: int
    left_out: dict[str, int]  # by reason: unscanned, automatic, duplicate, screenshot_gone


def export(
    commands: Commands,
    folder: Path,
    *,
    days: int | None = None,
    agent: str | None = None,
    action: str | None = None,
    unscanned: bool = False,
    automatic: bool = False,
) -> Exported:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise invalid(f"{folder} is not an empty folder. Name a new one, so that nothing is overwritten.")
    left_out: Counter[str] = Counter()
    by_place: dict[object, Item] = {}
    for case in all_cases(commands.store, None if days is None else commands.clock() - days * DAY):
        wanted = agent in (None, case.agent) and action in (None, case.request.action)
        if not wanted or (item := _item(case)) is None:
            continue
        if item.source == "rule" and not automatic:
            left_out["automatic"] += 1
        elif not item.scanned and not unscanned:
            left_out["unscanned"] += 1
        else:
            _merge(by_place, (item.image, item.box), item)
    # Screens differ by a clock or an order number while the element is the same, so compare its pixels.
    by_look: dict[object, Item] = {}
    for look, item in _looks(commands.store.screenshots, by_place.values()):
        if look is None:
            left_out["screenshot_gone"] += item.copies
        else:
            _merge(by_look, (look, item.label), item)
    items = sorted(by_look.values(), key=lambda item: (item.at, item.request))
    left_out["duplicate"] = sum(item.copies - 1 for item in items)
    images = {item.image for item in items}
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for image in images:
        (folder / image).write_bytes(commands.store.screenshots.get(Path(image).stem) or b"")
    (folder / "items.jsonl").write_bytes(b"".join(exact_json.encode(item) + b"\n" for item in items))
    # In ASCII, since pycocotools opens the file in the system's encoding.
    (folder / "coco.json").write_text(json.dumps(_coco(items)))
    commands.record("exported", via="cli", items=len(items), unscanned=unscanned)
    return Exported(len(items), sum(item.label is not None for item in items), len(images), dict(+left_out))


def _item(case: Case) -> Item | None:
    found, decision, picture = labelled(case), case.decision, case.screenshot
    if found is None or decision is None or picture is None:
        return None
    if not by_people(case) and (treatment(case) == "ask" or case.status not in YES):
        return None
    predicted, label = without_personal(without_secrets([found.predicted, found.label]))
    return Item(
        request=case.id,
        at=datetime.fromtimestamp(decision.at, UTC),
        agent=case.agent,
        action=case.request.action,
        image=f"images/{picture.digest}.png",
        width=picture.width,
        height=picture.height,
        scanned=case.request.scanned,
        box=_within(found.box, picture),
        predicted=predicted,
        predicted_box=found.predicted_box and _within(found.predicted_box, picture),
        score=case.request.confidence,
        source="person" if by_people(case) else "rule",
        status=case.status,
        label=(label or "").strip() or None,
        point=decision.correction.point if decision.correction else None,
    )


def _within(box: Box, picture: Screenshot) -> Box:
    x, y = max(box[0], 0), max(box[1], 0)
    return x, y, min(box[0] + box[2], picture.width) - x, min(box[1] + box[3], picture.height) - y


def _merge(items: dict[object, Item], key: object, item: Item) -> None:
    """Of two copies keep a person's over a rule's, then one with a label or a point, then the later."""
    if (other := items.get(key)) is not None:
        best = max(
            item, other, key=lambda each: (each.source == "person", bool(each.label or each.point), each.at)
        )
        item = replace(best, copies=item.copies + other.copies)
    items[key] = item


def _looks(screenshots: Screenshots, items: Iterable[Item]) -> Iterator[tuple[str | None, Item]]:
    for image, group in groupby(sorted(items, key=lambda item: item.image), key=lambda item: item.image):
        png = screenshots.get(Path(image).stem)
        if png is None:
            yield from ((None, item) for item in group)
            continue
        with Image.open(io.BytesIO(png)) as picture:
            for item in group:
                x, y, width, height = item.box
                pixels = picture.crop((x, y, x + width, y + height)).tobytes()
                yield f"{width}:{hashlib.sha256(pixels).hexdigest()}", item


def _coco(items: Iterable[Item]) -> dict[str, Any]:
    items = [item for item in items if item.label is not None]
    pictures = {item.image: item for item in items}
    image_ids = {image: number for number, image in enumerate(pictures, 1)}
    labels = {label: number for number, label in enumerate(sorted({item.label or "" for item in items}), 1)}
    return {
        "info": {"description": "Elements labelled by people in Handraise", "version": str(FORMAT)},
        "licenses": [],
        "images": [
            {"id": image_ids[image], "file_name": image, "width": item.width, "height": item.height}
            for image, item in pictures.items()
        ],
        "categories": [{"id": id, "name": label, "supercategory": "element"} for label, id in labels.items()],
        "annotations": [
            {
                "id": number,
                "image_id": image_ids[item.image],
                "category_id": labels[item.label or ""],
                "bbox": item.box,
                "area": item.box[2] * item.box[3],
                "iscrowd": 0,
                "attributes": {"request": item.request, "predicted": item.predicted, "score": item.score},
            }
            for number, item in enumerate(items, 1)
        ],
    }

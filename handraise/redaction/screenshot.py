"""Turns whatever an agent has as a screenshot into the PNG that may be sent."""

import importlib.util
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from handraise.model.images import cover, open_picture, to_png
from handraise.model.request import Box
from handraise.privacy.categories import checked_kinds
from handraise.util import limits
from handraise.util.problem import Problem, invalid, too_large


@dataclass(frozen=True)
class PreparedScreenshot:
    png: bytes
    scanned: bool  # whether OCR looked for personal data
    covered: tuple[Box, ...] = ()  # what it found


def prepare_screenshot(
    source: bytes | str | Path | Image.Image,
    *,
    mask: Sequence[Box] = (),
    redact: bool | None = None,
    patterns: Sequence[str] = (),
    keep: Collection[str] = (),
) -> PreparedScreenshot:
    """Covers the `mask` boxes and what OCR finds, and drops the metadata. `source` is left as it is.

    OCR runs whenever the `ocr` extra is installed. `redact=False` skips it. With `redact=True`, or with
    `patterns` (regular expressions for more text to cover), a Problem is raised if it cannot run.
    `keep` names the kinds to leave in sight, such as "faces".
    """
    own, kept = _compile(patterns), checked_kinds(keep)
    image = _open(source)
    boxes = [_checked(box, image) for box in mask]
    scanned = (bool(own) or _ocr_installed()) if redact is None else redact
    found = scan(image, own, kept) if scanned else []
    cover(image, [*boxes, *found])
    png = _quick_png(image) if scanned else to_png(image)
    if len(png) > limits.SCREENSHOT_BYTES:
        # A photo that fits the limit as a JPEG can be several times its size as a PNG.
        png = to_png(image.quantize(method=Image.Quantize.FASTOCTREE))
    if len(png) > limits.SCREENSHOT_BYTES:
        raise _over_the_limit("As a PNG, the screenshot", len(png))
    return PreparedScreenshot(png, scanned, tuple(found))


def _compile(patterns: Sequence[str]) -> list[re.Pattern[str]]:
    if isinstance(patterns, str):
        raise invalid("patterns must be a list of regular expressions, not one string.")
    try:
        return [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise invalid(f"The pattern {error.pattern!r} is not a regular expression: {error}.") from None


def _open(source: bytes | str | Path | Image.Image) -> Image.Image:
    if isinstance(source, Image.Image):
        if not source.width or not source.height:
            raise invalid("The screenshot has no pixels.")
        if source.width * source.height > limits.SCREENSHOT_PIXELS:
            raise too_large(
                f"The screenshot is {source.width} x {source.height} pixels; the limit is "
                f"{limits.SCREENSHOT_PIXELS // 10**6} megapixels. Crop it or scale it down."
            )
        if not source.has_transparency_data:
            return source.convert("RGB")
        return Image.alpha_composite(Image.new("RGBA", source.size, "white"), source.convert("RGBA")).convert(
            "RGB"
        )
    if isinstance(source, bytes | bytearray):
        return open_picture(bytes(source))
    if not isinstance(source, str | Path):
        raise invalid(f"A screenshot is bytes, a path or a PIL image, not {type(source).__name__}.")
    path = Path(source)
    try:
        if (size := path.stat().st_size) > limits.SCREENSHOT_BYTES:
            raise _over_the_limit("The screenshot", size)
        return open_picture(path.read_bytes())
    except OSError as error:
        raise invalid(f"Cannot read the screenshot {str(path)[:200]!r}: {error.strerror}.") from None


def _over_the_limit(subject: str, size: int) -> Problem:
    return too_large(
        f"{subject} is {size / 2**20:.1f} MB; the limit is {limits.SCREENSHOT_BYTES >> 20} MB. "
        "Crop it or scale it down."
    )


def _checked(box: Box, image: Image.Image) -> Box:
    """A mask that misses the picture was measured on another one, and would leave its target in sight."""
    try:
        x, y, width, height = (round(number) for number in box)
    except (TypeError, ValueError, OverflowError):
        raise invalid(f"A mask is four numbers, (x, y, width, height), not {box!r}.") from None
    if min(width, height, x + width, y + height) <= 0 or x >= image.width or y >= image.height:
        raise invalid(
            f"The mask {tuple(box)} covers nothing of the {image.width} x {image.height} screenshot. "
            "Give it as (x, y, width, height) in the screenshot's pixels."
        )
    return x, y, width, height


def _quick_png(image: Image.Image) -> bytes:
    """Twice as fast as Pillow, whose encoder would be the largest cost of a repeated capture."""
    import cv2
    import numpy as np

    return cv2.imencode(".png", cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2BGR))[1].tobytes()


def _ocr_installed() -> bool:
    return importlib.util.find_spec("rapidocr") is not None


def scan(
    image: Image.Image, patterns: Sequence[re.Pattern[str]] = (), keep: Collection[str] = ()
) -> list[Box]:
    """The places to cover."""
    from handraise.redaction.finding import find_boxes

    # An installed OCR that fails refuses too: whoever installed it counts on it.
    try:
        from handraise.redaction.ocr import read_text
        from handraise.redaction.pictures import find_avatars, find_faces, find_qr_codes, without

        # OCR takes an avatar for a part of the name beside it, and then reads neither.
        avatars = [] if "faces" in keep else find_avatars(image)
        rest = without(image, avatars) if avatars else image
        lines = read_text(rest)
        codes = [] if "qr_codes" in keep else find_qr_codes(image)
        words = [line.box for line in lines if len(line.text) > 2 and line.score > 0.8]
        faces = [] if "faces" in keep else find_faces(image, [*words, *codes, *avatars])
    except Exception as error:
        raise Problem(
            503,
            "redaction_unavailable",
            f"The screenshot cannot be redacted, since OCR cannot run ({error}). "
            "It comes with handraise, and with the ocr extra of handraise-client: install yours again.",
        ) from error
    return [*find_boxes(lines, patterns, keep), *codes, *avatars, *faces]

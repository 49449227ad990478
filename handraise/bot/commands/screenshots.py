"""Stores a request's screenshot, and a copy with its highlights and numbered options drawn on."""

import base64
import binascii

from PIL import Image, ImageDraw, ImageFont

from handraise.model.case import Screenshot
from handraise.model.images import cover, open_picture, to_png
from handraise.model.request import Box, Request, options_of
from handraise.store.blobs.screenshots import Screenshots
from handraise.util.problem import invalid

# Enough to read on a phone, and within every platform's upload limit even when it is all noise.
_CARD_SIZE = (1600, 1800)
_HIGHLIGHT, _OPTION = "#e5202a", "#1457e6"


def _decoded(encoded: str) -> Image.Image:
    try:
        data = base64.b64decode(encoded, validate=True)
    except (binascii.Error, TypeError, ValueError):
        raise invalid("screenshot must be the image file in base64, with no data: prefix.") from None
    return open_picture(data)


def store_picture(screenshots: Screenshots, encoded: str) -> str:
    """One that no card shows."""
    return screenshots.put(to_png(_decoded(encoded)))


def store_screenshot(screenshots: Screenshots, request: Request) -> Screenshot:
    image = _decoded(request.screenshot)
    numbered = _numbered(request)
    for x, y, width, height in [*request.highlight, *request.mask, *(box for _, box in numbered)]:
        if x >= image.width or y >= image.height or x + width <= 0 or y + height <= 0:
            raise invalid(
                f"The box {(x, y, width, height)} lies outside the {image.width}×{image.height} screenshot."
                " Give boxes in the screenshot's own pixels."
            )
    cover(image, request.mask)
    digest = screenshots.put(to_png(image))
    fits = image.width <= _CARD_SIZE[0] and image.height <= _CARD_SIZE[1]
    if fits and not request.highlight and not numbered:
        return Screenshot(digest, digest, *image.size)
    return Screenshot(digest, screenshots.put(marked_png(image, request)), *image.size)


def marked_png(whole: Image.Image, request: Request) -> bytes:
    """The picture as a card shows it."""
    image = whole.copy()
    image.thumbnail(_CARD_SIZE, Image.Resampling.LANCZOS)
    scale = image.width / whole.width
    for box in request.highlight:
        _outline(image, box, scale, _HIGHLIGHT)
    for number, box in _numbered(request):
        _number(image, _outline(image, box, scale, _OPTION), str(number))
    return to_png(image)


def _numbered(request: Request) -> list[tuple[int, Box]]:
    return [(number, each.box) for number, each in enumerate(options_of(request), 1) if each.box]


def _outline(image: Image.Image, box: Box, scale: float, colour: str) -> tuple[float, float]:
    """Drawn outside the box, so that it hides none of what is asked about."""
    line = max(3, image.width // 320)
    x, y, width, height = (part * scale for part in box)
    draw = ImageDraw.Draw(image)
    for margin, ink, thickness in ((line + 4, "white", line + 3), (line + 2, colour, line)):
        corners = (x - margin, y - margin, x + width + margin, y + height + margin)
        draw.rounded_rectangle(corners, radius=2 * line, outline=ink, width=thickness)
    return x, y


def _number(image: Image.Image, corner: tuple[float, float], text: str) -> None:
    radius = max(12, image.width // 70)
    x, y = (max(radius, part - radius * 0.25) for part in corner)
    draw = ImageDraw.Draw(image)
    draw.circle((x, y), radius, fill=_OPTION, outline="white", width=2)
    draw.text((x, y), text, fill="white", font=ImageFont.load_default(radius * 1.3), anchor="mm")

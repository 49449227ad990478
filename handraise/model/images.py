"""Screenshots as pixels: opening one within the limits, covering parts, and writing it back."""

import io
import warnings
from collections.abc import Iterable

from PIL import Image, ImageDraw, ImageOps

from handraise.model.request import Box
from handraise.util import limits
from handraise.util.problem import invalid, too_large

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP")
_TOO_MANY_PIXELS = "A screenshot may have 40 megapixels. Crop it or scale it down."


def open_picture(data: bytes) -> Image.Image:
    """The picture in RGB, with transparent parts white."""
    if len(data) > limits.SCREENSHOT_BYTES:
        raise too_large("A screenshot may be 10 MB. Crop it, scale it down, or save it as JPEG.")
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > limits.SCREENSHOT_PIXELS:
            raise too_large(_TOO_MANY_PIXELS)
        ImageOps.exif_transpose(image, in_place=True)
        if not image.has_transparency_data:
            return image.convert("RGB")
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert(
            "RGB"
        )
    except Image.DecompressionBombError:
        raise too_large(_TOO_MANY_PIXELS) from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise invalid("The screenshot is damaged or is not an image. Send a PNG, JPEG or WebP.") from None


def cover(image: Image.Image, boxes: Iterable[Box]) -> None:
    """Fill the boxes in place. Solid, since blur and mosaic can be reversed."""
    draw = ImageDraw.Draw(image)
    for x, y, width, height in boxes:
        draw.rectangle((x, y, x + width - 1, y + height - 1), fill="black")


def to_png(image: Image.Image) -> bytes:
    """The pixels and nothing else."""
    bare = image.copy() if image.info else image
    bare.info = {}
    buffer = io.BytesIO()
    bare.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()

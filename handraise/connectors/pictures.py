"""For a platform that limits a picture's size."""

import io
from functools import lru_cache


@lru_cache(maxsize=2)
def within(png: bytes, side: int, size: int) -> bytes:
    """The picture at no more than `side` pixels each way and `size` bytes."""
    from PIL import Image

    with Image.open(io.BytesIO(png)) as whole:
        width = max(whole.size)
        while width > side or len(png) > size:
            width = min(side, width) if width > side else width * 4 // 5
            (smaller := whole.convert("RGB")).thumbnail((width, width), Image.Resampling.LANCZOS)
            smaller.save(file := io.BytesIO(), "PNG")
            png = file.getvalue()
    return png

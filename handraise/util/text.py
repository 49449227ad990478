"""Text that must fit a size."""


def shorten(text: str, size: int) -> str:
    """`text` in at most `size` bytes of UTF-8."""
    data = text.encode()
    return text if len(data) <= size else data[: max(size - 3, 0)].decode(errors="ignore") + "…"

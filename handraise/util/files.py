"""Reading and replacing the files that people and other programs also touch."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

TEXT_ENCODING = "utf-8-sig"  # UTF-8, after the byte order mark that Windows editors write


def text_of(data: bytes, errors: str = "strict") -> str:
    return data.decode(TEXT_ENCODING, errors)


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """The file gets all that is written, or stays as it was. The umask applies to `mode`."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes, mode: int = 0o666) -> None:
    with replacing(path, mode) as file:
        file.write(data)

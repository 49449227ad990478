"""Where screenshots and the archive are kept."""

import os
import tempfile
from pathlib import Path
from typing import Protocol

from handraise.core.rule import Settings


class StorageSettings(Settings):
    """The `storage:` section of the config."""


class Files(Protocol):
    def put(self, name: str, data: bytes) -> None:
        """Durable when it returns. Raises OSError."""

    def get(self, name: str) -> bytes | None: ...


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, name: str, data: bytes) -> None:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, path)

    def get(self, name: str) -> bytes | None:
        try:
            return (self._root / name).read_bytes()
        except FileNotFoundError:
            return None


def open_files(settings: StorageSettings | None, data_dir: Path) -> Files:
    return Folder(data_dir)

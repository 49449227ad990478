"""Where screenshots and the archive are kept: a folder, or an S3-compatible bucket."""

import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Protocol, Self

from pydantic import Field, SecretStr, model_validator

from handraise.engine.rule import Settings
from handraise.util.files import write_whole


class StorageSettings(Settings):
    """The `storage:` section of the config."""

    bucket: Annotated[str, Field(pattern=r"^[\w.-]+$")]
    prefix: str = ""
    endpoint_url: Annotated[str, Field(pattern=r"^https?://[^\s/]+/?$")] | None = None
    region: str | None = None
    access_key: SecretStr | None = None
    secret_key: SecretStr | None = None
    addressing: Literal["auto", "path", "virtual"] = "auto"

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if (self.access_key is None) != (self.secret_key is None):
            raise ValueError("give both access_key and secret_key, or neither to use AWS's own credentials")
        if find_spec("boto3") is None:
            raise ValueError("this needs boto3; run `pip install 'handraise[s3]'`")
        return self


class StoredFile(NamedTuple):
    name: str
    modified: float


class Files(Protocol):
    """Each method raises OSError when the store is full or unreachable."""

    def put(self, name: str, data: bytes) -> None:
        """Whole or not at all, and durable when it returns."""

    def get(self, name: str) -> bytes | None: ...

    def modified(self, name: str) -> float | None: ...

    def delete(self, name: str) -> None: ...

    def under(self, folder: str, after: str = "") -> Iterator[StoredFile]:
        """The files at any depth whose names sort after `after`, in order."""


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, name: str, data: bytes) -> None:
        path = self._root / name
        _make_folder(path.parent)
        write_whole(path, data, 0o600)
        _sync(path.parent)

    def get(self, name: str) -> bytes | None:
        try:
            return (self._root / name).read_bytes()
        except FileNotFoundError:
            return None

    def modified(self, name: str) -> float | None:
        try:
            return (self._root / name).stat().st_mtime
        except FileNotFoundError:
            return None

    def delete(self, name: str) -> None:
        (self._root / name).unlink(missing_ok=True)

    def under(self, folder: str, after: str = "") -> Iterator[StoredFile]:
        try:
            with os.scandir(self._root / folder) as entries:
                names = sorted(each.name + "/" * each.is_dir() for each in entries if each.name[0] != ".")
        except FileNotFoundError:
            return
        for name in (f"{folder}/{each}" for each in names):
            if name.endswith("/"):
                if name > after or after.startswith(name):
                    yield from self.under(name[:-1], after)
            elif name > after and (modified := self.modified(name)) is not None:
                yield StoredFile(name, modified)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    """A new name survives a power cut only once its folder is on disk."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

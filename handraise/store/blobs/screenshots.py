"""Screenshots, addressed by their content."""

import hashlib
import logging
import re
from collections.abc import Iterator

from handraise.store.blobs.files import Files

_FOLDER = "screenshots/v1"
_DIGEST = re.compile(r"[0-9a-f]{64}")

log = logging.getLogger("handraise.store")


class Screenshots:
    def __init__(self, files: Files) -> None:
        self._files = files

    def put(self, png: bytes) -> str:
        """Written even if it is there already: the file's age says when it was last sent."""
        digest = hashlib.sha256(png).hexdigest()
        self._files.put(_name(digest), png)
        return digest

    def get(self, digest: str) -> bytes | None:
        """None if it has expired. A swapped picture is never shown."""
        png = self.unchecked(digest)
        if png is not None and hashlib.sha256(png).hexdigest() != digest:
            log.error("%s was altered, and is withheld. Run `handraise audit verify`.", _name(digest))
            return None
        return png

    def unchecked(self, digest: str) -> bytes | None:
        return self._files.get(_name(digest)) if _DIGEST.fullmatch(digest) else None

    def copy_to(self, other: "Screenshots", digest: str) -> None:
        """As it is, so that a swap still shows in the copy."""
        if (png := self.unchecked(digest)) is not None:
            other._files.put(_name(digest), png)

    def sent_before(self, time: float) -> Iterator[str]:
        for name, modified in self._files.under(_FOLDER):
            if modified < time and (found := _DIGEST.search(name)):
                yield found[0]

    def delete_unless_sent_since(self, digest: str, time: float) -> None:
        if (self._files.modified(_name(digest)) or time) < time:
            self._files.delete(_name(digest))


class Drafts(Screenshots):
    """Keeps what is put in memory until `save`, so that a request which is refused leaves nothing."""

    def __init__(self, files: Files) -> None:
        super().__init__(files)
        self._waiting: list[bytes] = []

    def put(self, png: bytes) -> str:
        self._waiting.append(png)
        return hashlib.sha256(png).hexdigest()

    def save(self) -> None:
        while self._waiting:
            super().put(self._waiting.pop())


def _name(digest: str) -> str:
    return f"{_FOLDER}/{digest[:2]}/{digest}.png"

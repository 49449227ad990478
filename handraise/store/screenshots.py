"""Screenshots, addressed by their content."""

import hashlib

from handraise.store.files import Files


class Screenshots:
    def __init__(self, files: Files) -> None:
        self._files = files

    def put(self, png: bytes) -> str:
        digest = hashlib.sha256(png).hexdigest()
        self._files.put(_name(digest), png)
        return digest

    def get(self, digest: str) -> bytes | None:
        return self._files.get(_name(digest))


def _name(digest: str) -> str:
    return f"screenshots/v1/{digest[:2]}/{digest}.png"

"""Keys that are never in Redis. All derive from `secret_key`, or from a file made on first use."""

import base64
import contextlib
import hmac
import os
import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cryptography.fernet import Fernet, MultiFernet

from handraise.bot.config.faults import ConfigError


class Keyring:
    def __init__(self, roots: Sequence[str]) -> None:
        self._roots = roots
        self._derived: dict[str, list[bytes]] = {}

    def derive(self, purpose: str) -> list[bytes]:
        """32-byte keys, the current one first. The rest still verify and decrypt during a rotation."""
        if purpose not in self._derived:
            self._derived[purpose] = [
                hmac.digest(each.encode(), purpose.encode(), "sha256") for each in self._roots
            ]
        return self._derived[purpose]

    def cipher(self, purpose: str) -> MultiFernet:
        return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in self.derive(purpose)])


def stored_root(data_dir: Path) -> str:
    path = data_dir / "secret.key"
    if not path.exists():
        data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.NamedTemporaryFile("w", dir=data_dir) as file:
            file.write(secrets.token_hex(32) + "\n")
            file.flush()
            os.fsync(file.fileno())
            # A link appears whole or not at all, and the first of several processes wins.
            with contextlib.suppress(FileExistsError):
                os.link(file.name, path)
    return _read_root(path)


def check_stored_root(data_dir: Path) -> None:
    """It may not be made yet, or be another user's."""
    with contextlib.suppress(FileNotFoundError, PermissionError):
        _read_root(data_dir / "secret.key")


def _read_root(path: Path) -> str:
    root = path.read_text(errors="replace").strip()
    if len(root.strip("\0")) < 32:
        raise ConfigError(
            f"{path}: this key is empty or under 32 characters, so anyone could forge links. Restore it from"
            " a backup, or delete it to get a new one, which voids mailed links and sign-ins."
        )
    return root

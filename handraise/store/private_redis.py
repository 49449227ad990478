"""The Redis that `serve` runs for itself when the config names none."""

import hashlib
import os
import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

# A Unix socket's path may be 104 bytes on macOS.
_LONGEST_SOCKET = 100


class RedisMissing(Exception):
    pass


def socket_path(data_dir: Path) -> Path:
    path = data_dir / "redis.sock"
    if len(os.fsencode(path)) <= _LONGEST_SOCKET:
        return path
    folder = Path(tempfile.gettempdir()) / f"handraise-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"
    folder.mkdir(mode=0o700, exist_ok=True)
    # Only the owner may do this, so a folder that someone else made in wait is refused.
    folder.chmod(0o700)
    return folder / "redis.sock"


def private_url(data_dir: Path) -> str:
    return f"unix://{quote(str(socket_path(data_dir)))}"


def find_server() -> str:
    if program := shutil.which("redis-server") or shutil.which("valkey-server"):
        return program
    if sys.platform == "darwin":
        install = "brew install redis"
    elif shutil.which("apt-get"):
        install = "sudo apt-get install redis-server"
    else:
        install = "conda install -c conda-forge redis-server"
    raise RedisMissing(
        f"Handraise needs redis-server or valkey-server on PATH. Install it with:\n  {install}"
    )


def server_command(data_dir: Path) -> list[str]:
    folder = data_dir / "redis"
    data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder.mkdir(exist_ok=True, mode=0o700)
    settings = {
        "port": "0",
        "unixsocket": str(socket_path(data_dir)),
        "unixsocketperm": "700",
        "dir": str(folder),
        "appendonly": "yes",
        "appendfsync": "always",
        "save": "",
        "maxmemory-policy": "noeviction",
        "logfile": str(folder / "redis.log"),
    }
    return [find_server(), *(part for name, value in settings.items() for part in (f"--{name}", value))]

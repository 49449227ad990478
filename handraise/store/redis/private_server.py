"""The Redis that `serve` runs for itself when the config names none."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote

# A Unix socket's path may be 104 bytes on macOS.
_LONGEST_SOCKET = 100
_COMMIT_END = b"*1\r\n$4\r\nEXEC\r\n"


class RedisMissing(Exception):
    pass


def socket_path(data_dir: Path) -> Path:
    path = data_dir / "redis.sock"
    if len(os.fsencode(path)) <= _LONGEST_SOCKET:
        return path
    # Not gettempdir(): when the disk is full it names another folder, and the parts would disagree.
    name = f"handraise-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"
    folder = Path(os.environ.get("TMPDIR") or "/tmp") / name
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
        "aof-load-truncated": "no",  # its own repair can keep half of a commit; see `repair_log`
        "save": "",
        "maxmemory-policy": "noeviction",
        "logfile": str(folder / "redis.log"),
    }
    return [find_server(), *(part for name, value in settings.items() for part in (f"--{name}", value))]


def holds_a_backup(data_dir: Path) -> bool:
    """Redis moves this file away as it starts, so it is only there after a restore."""
    return (data_dir / "redis" / "appendonly.aof").exists()


def repair_log(data_dir: Path) -> None:
    """Cuts off what a crash left half-written, which nobody was told of, and keeps a copy of the file.

    Only the last incremental file can be torn. The checker is shown no other, since Valkey's does not know
    Valkey's own snapshots.
    """
    folder = data_dir / "redis" / "appendonlydir"
    if not (manifest := folder / "appendonly.aof.manifest").exists():
        return
    if not (increments := re.findall(r"^file (\S+) .*\btype i\b", manifest.read_text(), re.MULTILINE)):
        return
    path = folder / increments[-1]
    # The server is its own checker, when it is called by that name.
    check = subprocess.run(["redis-check-aof", path], executable=find_server(), capture_output=True)
    found = re.search(rb"size=(\d+), ok_up_to=(\d+)", check.stdout)
    if found is None or found[1] == found[2]:
        return
    whole = int(found[2])
    with path.open("r+b") as file:
        file.seek(whole)
        if _COMMIT_END in file.read().upper():
            return  # Damage before a later commit is no torn tail. Redis refuses it, and its log says why.
        copy = shutil.copy(path, folder.parent / f"{path.name}.torn-{time.time():.0f}")
        file.truncate(whole)
        os.fsync(file.fileno())
    with (folder.parent / "redis.log").open("a") as log:
        print(f"Handraise cut a half-written commit off {path.name}. The file as it was: {copy}", file=log)

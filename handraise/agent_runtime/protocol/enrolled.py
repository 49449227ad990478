"""Where `handraise enroll` leaves this machine's token, for clients that are given none."""

import json
import os
from pathlib import Path

from handraise.util.files import text_of, write_whole


def enrollment_file() -> Path:
    folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(os.environ.get("HANDRAISE_ENROLLMENT") or f"{folder}/handraise/enrollment.json")


def save_enrollment(url: str, token: str) -> None:
    (path := enrollment_file()).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    write_whole(path, json.dumps({"url": url, "token": token}).encode(), 0o600)


def or_enrolled(url: str | None, token: str | None) -> tuple[str | None, str | None]:
    """With no token, the enrolled one. That goes only to the service that gave it."""
    try:
        saved = {} if token else json.loads(text_of(enrollment_file().read_bytes()))
        if saved and (not url or url.strip().rstrip("/") == saved["url"]):
            return str(saved["url"]), str(saved["token"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        pass
    return url, token

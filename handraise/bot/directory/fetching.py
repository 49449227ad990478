"""Gets the bytes of a calendar or a table. No message repeats a feed's address, which is its secret."""

import re
import time
from collections.abc import Mapping
from pathlib import Path

from pydantic import SecretStr

from handraise.util.proxies import proxied

_SECONDS = 30


class Unreadable(Exception):
    pass


def is_feed(place: str) -> bool:
    return re.match(r"(https?|webcal)://", place, re.IGNORECASE) is not None


def fetch(folder: Path, place: str, headers: Mapping[str, SecretStr], megabytes: int) -> bytes:
    most = megabytes * 1024 * 1024
    too_big = Unreadable(f"it may be {megabytes} MB and take {_SECONDS} s to read; export less")
    if not is_feed(place):
        path = folder / place
        try:
            if path.stat().st_size > most:
                raise too_big
            return path.read_bytes()
        except OSError as error:
            raise Unreadable(
                f"{path.name}: {error.strerror}; give its path from the config's folder"
            ) from None
    import httpx  # only where there is a feed

    url = re.sub(r"(?i)^webcal:", "https:", place)
    sent = {name: value.get_secret_value() for name, value in headers.items()}
    data, until = bytearray(), time.monotonic() + _SECONDS
    try:
        with (
            httpx.Client(transport=proxied(httpx.HTTPTransport), timeout=15, follow_redirects=True) as client,
            client.stream("GET", url, headers=sent) as response,
        ):
            if not response.is_success:
                raise Unreadable(f"the feed answered {response.status_code}; copy its address again")
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > most or time.monotonic() > until:
                    raise too_big
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unreadable(
            f"the feed could not be fetched ({type(error).__name__}); check its address"
        ) from None
    return bytes(data)

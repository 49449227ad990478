"""Replies that must not hold up a platform's acknowledgement, which is due within seconds."""

import logging
import threading
from collections.abc import Callable
from typing import ParamSpec

from handraise.connectors.base import DeliveryError

P = ParamSpec("P")

log = logging.getLogger("handraise.connectors")


def reply_later(send: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
    def run() -> None:
        try:
            send(*args, **kwargs)
        except DeliveryError as error:
            log.warning("A reply did not reach its chat: %s", error)

    threading.Thread(target=run, name="chat-reply", daemon=True).start()

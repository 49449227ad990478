"""Long polling. Telegram keeps a click for 150 s, so a short outage loses none."""

import logging
import time

from handraise.connectors.base import DeliveryError
from handraise.connectors.telegram.api import Api
from handraise.connectors.telegram.inbound import Events

log = logging.getLogger(__name__)

_POLL_SECONDS = 25
_LONGEST_PAUSE = 15.0


class Poller:
    def __init__(self, api: Api, events: Events) -> None:
        self._api, self._events = api, events
        self._offset: int | None = None
        self._pause = 0.0

    def poll(self) -> None:
        """Raises DeliveryError if Telegram refuses the token."""
        try:
            self._api.username  # noqa: B018 (read now, so that no message is lost for want of it)
            updates = self._api.call(
                "getUpdates",
                offset=self._offset,
                timeout=_POLL_SECONDS,
                allowed_updates=["message", "callback_query"],
            )
        except DeliveryError as error:
            if not error.retryable:
                raise
            log.warning("No updates from Telegram: %s", error)
            time.sleep(error.retry_after or self._pause)
            self._pause = min(max(2 * self._pause, 0.25), _LONGEST_PAUSE)
            return
        # After a quiet week the ids start again at random, so an offset serves for one call only.
        self._pause, self._offset = 0.0, None
        for update in updates:
            try:
                self._events.handle(update)
            except DeliveryError as error:
                log.warning("A reply did not reach its chat: %s", error)
            except Exception:
                log.exception("An update from Telegram could not be handled")
            # The next call acknowledges it. If it comes again, its event id stops a second effect.
            self._offset = update["update_id"] + 1
        self._events.forms.close_old()

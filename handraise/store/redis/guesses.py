"""What this process last committed. A transaction may start from that, and save the round trip of a read.

A guess is never trusted: the commit holds it against Redis, as it does any value that was read.
"""

from collections import OrderedDict
from collections.abc import Mapping

from handraise.store.redis.pipelining import MOST_BYTES

_MOST_KEYS = 2000


class Guesses:
    def __init__(self) -> None:
        self._values: OrderedDict[str, str] = OrderedDict()
        self.get = self._values.get  # what is unknown is guessed to be missing, as a new key is

    def learn(self, values: Mapping[str, str | None]) -> None:
        for key, value in values.items():
            self._values.pop(key, None)
            if value is not None and len(value) <= MOST_BYTES:
                self._values[key] = value
        while len(self._values) > _MOST_KEYS:
            self._values.popitem(last=False)

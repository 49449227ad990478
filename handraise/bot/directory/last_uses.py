"""When each enrolled token was last used. A request only notes it in memory."""

from handraise.store.enrollments import write_uses
from handraise.store.store import Store

_PRECISION_SECONDS = 60


class LastUses:
    def __init__(self) -> None:
        self._noted: dict[str, float] = {}
        self._unsaved: dict[str, float] = {}

    def note(self, enrollment_id: str, now: float) -> None:
        if abs(now - self._noted.get(enrollment_id, 0)) >= _PRECISION_SECONDS:
            self._noted[enrollment_id] = self._unsaved[enrollment_id] = now

    def save(self, store: Store) -> None:
        if uses := self._unsaved.copy():
            write_uses(store, uses)
            for each in uses:
                del self._unsaved[each]

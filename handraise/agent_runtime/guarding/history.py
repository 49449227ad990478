"""The latest actions, and the way to take each back where there is one."""

from collections import deque
from collections.abc import Callable

from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.guarding.model import Undone

Undo = Callable[[], object]  # the caller's own; False means that it failed
WayBack = Callable[[], Undone] | None


class History:
    def __init__(self) -> None:
        self._done: deque[tuple[str, WayBack]] = deque(maxlen=20)
        self.last_action: str | None = None

    @property
    def undoable(self) -> str | None:
        return self._done[-1][0] if self._done and self._done[-1][1] else None

    def do(self, summary: str, work: Callable[[], WayBack], undo: Undo | None) -> None:
        # On record first: an action that fails half-way must not let undo reach the one before it.
        self._done.append((summary, None))
        self.last_action = summary
        way_back = work()
        self._done[-1] = summary, _registered(undo, summary) if undo else way_back

    def forget_last(self) -> None:
        self._done.pop()

    def undo(self) -> Undone:
        """Take back the latest action that still stands. One that cannot be undone blocks earlier ones."""
        if not self._done:
            return Undone(False, "There is no action to undo.")
        *earlier, (summary, way_back) = self._done
        result = Undone(False, f"No way is known to undo this: {summary}. Pass undo= with the action.")
        try:
            result = way_back() if way_back else result
        except GuiError as error:
            result = Undone(False, str(error))
        finally:
            # What a registered undo does in its turn is no action to undo.
            self._done.clear()
            self._done.extend(earlier if result else [*earlier, (summary, way_back)])
        if result:
            self.last_action = f"undo of: {summary}"
        return result


def _registered(undo: Undo, summary: str) -> WayBack:
    def run() -> Undone:
        if undo() is False:
            return Undone(False, f"The registered undo failed for: {summary}.")
        return Undone(True, f"Ran the registered undo for: {summary}.")

    return run

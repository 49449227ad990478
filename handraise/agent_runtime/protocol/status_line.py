"""Tells whoever watches the terminal why the agent is standing still."""

import sys

from handraise.model.view import RequestView
from handraise.privacy.invisible import one_line

# More blocked calls than this is a service, where a line for each would bury its own output.
_MOST_SHOWN = 5


class StatusLine:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._shown: dict[str, str] = {}

    def show(self, view: RequestView) -> None:
        if self._quiet or sys.stderr is None or not sys.stderr.isatty():
            return
        if view.id not in self._shown and len(self._shown) >= _MOST_SHOWN:
            return
        from handraise.privacy.detectors import mask_secrets  # its patterns are slow to compile

        title = mask_secrets(view.request.title)
        title = title if len(title) <= 80 else f"{title[:79]}…"
        people = ", ".join(view.waiting_for) or "an approver"
        approved = f" ({', '.join(view.approvals)} approved)" if view.approvals else ""
        line = one_line(f"Waiting for {people}{approved}: {title} {view.url}")
        if self._shown.get(view.id) != line:
            self._shown[view.id] = line
            print(line, file=sys.stderr, flush=True)

    def end(self, request_id: str) -> None:
        self._shown.pop(request_id, None)

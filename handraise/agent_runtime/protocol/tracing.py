"""The agent's place in its own trace. OpenTelemetry is never imported for it."""

import os
import sys

from handraise.model.request import valid_traceparent


def current_traceparent() -> str | None:
    """The active span's, if the program uses OpenTelemetry; or else the one that its parent process gave."""
    if get_span := getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None):
        span = get_span().get_span_context()
        if span.is_valid:
            return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
    return valid_traceparent(os.environ.get("TRACEPARENT"))

"""The service's log: JSON for a collector, or plain lines on a terminal, with secrets masked in both."""

import json
import logging
import os
import sys
import threading
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from handraise.privacy.detectors import mask_secrets
from handraise.privacy.invisible import one_line, visible
from handraise.privacy.masking import without_secrets

_OWN_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_IDS = ("request", "seq")
# Names and event types repeat, and scanning them is most of a line's cost.
_masked = lru_cache(256, typed=True)(without_secrets)


class _Masking(logging.Formatter):
    def parts(self, record: logging.LogRecord) -> tuple[str, dict[str, Any], str]:
        """The message, what came as `extra`, and the traceback."""
        facts = {
            name: value
            if name in _IDS
            else _masked(value if isinstance(value, int | float) else str(value), name)
            for name, value in vars(record).items()
            if name not in _OWN_FIELDS and value is not None
        }
        trace = mask_secrets(self.formatException(record.exc_info)) if record.exc_info else ""
        return _masked(record.getMessage(), ""), facts, trace


class JsonFormatter(_Masking):
    def format(self, record: logging.LogRecord) -> str:
        message, facts, trace = self.parts(record)
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message,
        }
        return json.dumps(line | facts | line | ({"traceback": trace} if trace else {}))


class TextFormatter(_Masking):
    def format(self, record: logging.LogRecord) -> str:
        message, facts, trace = self.parts(record)
        pairs = "".join(f" {name}={one_line(str(value))}" for name, value in facts.items())
        text = f"{self.formatTime(record, '%H:%M:%S')} {record.levelname:<7} {message}{pairs}\n{trace}"
        # Indented, so that no text can pass for a line of the log.
        return visible(text.rstrip()).replace("\n", "\n    ")


def set_up_logging() -> None:
    """HANDRAISE_LOG_FORMAT is json or text; HANDRAISE_LOG_LEVEL is debug, info, warning or error."""
    style = _setting("HANDRAISE_LOG_FORMAT", "text" if sys.stderr.isatty() else "json", "json", "text")
    level = _setting("HANDRAISE_LOG_LEVEL", "info", "debug", "info", "warning", "error").upper()
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if style == "json" else TextFormatter())
    # Libraries stay at warning: below it, some log whole requests.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    log = logging.getLogger("handraise")
    log.setLevel(level)
    logging.captureWarnings(True)
    # Python would print these past the mask.
    sys.excepthook = lambda kind, error, trace: log.critical("The process failed", exc_info=error)
    threading.excepthook = lambda failure: log.error("A thread failed", exc_info=failure.exc_value)


def _setting(name: str, default: str, *choices: str) -> str:
    value = os.environ.get(name, "").strip().lower() or default
    if value not in choices:
        sys.exit(f"{name} is {value!r}; use one of {', '.join(choices)}.")
    return value

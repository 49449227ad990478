import json
import os
import subprocess
import sys

from handraise.bot.audit import chain_events
from handraise.bot.serve.logs import JsonFormatter
from tests.commands import approved

_SCRIPT = r"""
import logging, sys, threading
from handraise.bot.serve.logs import set_up_logging

def connect():
    raise OSError(f"cannot reach redis://:{sys.argv[1]}@redis:6379")

set_up_logging()
log = logging.getLogger("handraise.test")
log.debug("hidden")
logging.getLogger("httpx").info("hidden")
log.info("退款 \x1b[2J\nforged password=%s", sys.argv[1], extra={"request": "req_1", "token": sys.argv[1]})
try:
    connect()
except OSError:
    log.exception("It broke")
thread = threading.Thread(target=connect)
thread.start()
thread.join()
connect()
"""
SECRET = "hunter2-Zx81kq"


def logged(**variables):
    command = [sys.executable, "-c", _SCRIPT, SECRET]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 1 and SECRET not in done.stderr and "hidden" not in done.stderr
    return done.stderr


def test_off_a_terminal_each_line_is_json_with_secrets_masked():
    first, *failures = map(json.loads, logged().splitlines())
    assert (first["level"], first["request"], first["token"]) == ("info", "req_1", "••••")
    assert first["message"].startswith("退款")
    assert [each["message"] for each in failures] == ["It broke", "A thread failed", "The process failed"]
    assert all("redis://:••••@redis" in each["traceback"] for each in failures)


def test_text_cannot_forge_a_line_or_drive_the_terminal():
    text = logged(HANDRAISE_LOG_FORMAT="Text")
    assert "\x1b" not in text and "request=req_1" in text
    assert sum(not line.startswith(" ") for line in text.splitlines()) == 4


def test_a_wrong_level_is_named():
    assert "use one of debug, info" in logged(HANDRAISE_LOG_LEVEL="loud")


def test_the_main_events_are_logged_without_what_was_typed(commands, caplog):
    caplog.set_level("INFO", "handraise")
    case = approved(commands, title="Refund Jane Roe?")
    chain_events(commands.store, commands.clock())
    lines = [json.loads(JsonFormatter().format(each)) for each in caplog.records]
    assert [each["message"] for each in lines] == ["asked", "decided"]
    assert {each["request"] for each in lines} == {case.id}
    assert (lines[-1]["by"], lines[-1]["status"], lines[-1]["seq"]) == ("mei", "approved", 5)
    assert "Jane" not in str(lines)

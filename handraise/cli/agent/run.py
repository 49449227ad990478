"""`handraise run`: a command that runs only with a yes, and once."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from handraise import Decision, Refused
from handraise.cli.agent.ask import BAD_REQUEST, NO, a_yes, question_options, read_arguments
from handraise.cli.common import fail
from handraise.privacy.invisible import visible

CANNOT_START = 126
_PASSED_ON = [each for each in signal.Signals if each.name[3:] in ("TERM", "HUP", "INT", "QUIT")]
# Quoted text, or a character that means the same with and without a shell.
_LITERAL = re.compile(r"""('[^']*'|"[^"$`\\]*"|\\.|[\w@%+=:,./ -])*""")


class CommandFailed(Exception):
    def __init__(self, reason: str, status: int) -> None:
        super().__init__(reason)
        self.status = status


@click.command()
@question_options
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
def run(command: Sequence[str], arg: Sequence[str], **question: Any) -> None:
    """Ask for a command, and on a yes run it once.

    People see it as the argument `command`, with `cwd`.
    Until it runs, the exit status is that of `ask`. After that it is the command's.
    """
    args, own = read_arguments(arg), {"command": shlex.join(command), "cwd": os.getcwd()}
    if taken := args.keys() & own.keys():
        fail(f"run sets the argument {min(taken)} itself. Give your --arg another name.", BAD_REQUEST)
    if set(question["editable"]) - {"command"}:
        fail("An edit to an --arg would not change what runs. Use --editable command.", BAD_REQUEST)
    if shutil.which(command[0]) is None:
        fail(f"{command[0]!r} is not a program here. For a shell line, use: -- sh -c 'LINE'", BAD_REQUEST)
    with a_yes(args=own | args, **question) as decision:
        try:
            with decision.claim():
                _execute(_words(decision, command, own | args), decision)
        except CommandFailed as failure:
            click.echo(visible(f"handraise run: {failure}"), err=True)
            sys.exit(failure.status)
        except Refused as refused:  # used before, taken back, lapsed or stopped
            fail(visible(str(refused)), NO)


def _words(decision: Decision, asked: Sequence[str], shown: dict[str, Any]) -> Sequence[str]:
    if not decision.edited:
        return asked
    line = decision.args["command"]
    if decision.args != shown | {"command": line}:  # an earlier call under this key allowed other edits
        raise CommandFailed("not run, because it was approved with other arguments", NO)
    if not (line.strip() and _LITERAL.fullmatch(line)):
        raise CommandFailed("not run, because the edited command needs a shell: write sh -c 'LINE'", NO)
    return shlex.split(line)


def _execute(words: Sequence[str], decision: Decision) -> None:
    told = {"HANDRAISE_REQUEST_ID": decision.request_id, "HANDRAISE_RECEIPT": decision.receipt or ""}
    started: list[subprocess.Popen[bytes]] = []
    early: list[int] = []
    # In a group of its own, the command could neither read the terminal nor be stopped from it.
    has_group = sys.platform != "win32" and _terminal_group() is None

    def pass_on(number: int, _: object) -> None:
        if not started:
            early.append(number)
        elif not _is_from_keyboard(number):
            _signal_all(started[0], number, has_group)

    # This process outlives the command, so that it can report how the command ended.
    heard = [each for each in _PASSED_ON if signal.getsignal(each) is not signal.SIG_IGN]
    earlier = {each: signal.signal(each, pass_on) for each in heard}
    try:
        started.append(
            subprocess.Popen(
                words, env=os.environ | told, close_fds=False, process_group=0 if has_group else None
            )
        )
        for number in early:
            _signal_all(started[0], number, has_group)
        status = started[0].wait()
    except OSError as error:
        raise CommandFailed(f"{words[0]} could not start ({error.strerror})", CANNOT_START) from None
    finally:
        for each, handler in earlier.items():
            signal.signal(each, handler)
    if status:
        reason = f"exit status {status}" if status > 0 else f"ended by signal {-status}"
        raise CommandFailed(reason, status if status > 0 else 128 - status)


def _signal_all(command: "subprocess.Popen[bytes]", number: int, has_group: bool) -> None:
    """The command and all that it has started: a shell that is ended leaves its children running."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(command.pid)], capture_output=True)
        return
    for each in [-command.pid] if has_group else _family(command.pid):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(each, number)


def _family(first: int) -> list[int]:
    family, table = [first], ""
    with suppress(OSError):
        table = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True).stdout
    pairs = [tuple(map(int, line.split())) for line in table.splitlines()]
    for member in family:
        family += [child for child, parent in pairs if parent == member]
    return family


def _terminal_group() -> int | None:
    """The process group in the foreground, if there is a terminal."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno())
    return None


def _is_from_keyboard(number: int) -> bool:
    """A terminal sends Ctrl-C to the command too, and many programs take a second one as "stop at once"."""
    is_key = signal.Signals(number).name in ("SIGINT", "SIGQUIT")
    return is_key and (sys.platform == "win32" or _terminal_group() == os.getpgrp())

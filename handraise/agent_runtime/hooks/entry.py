"""`handraise hook CLIENT`: from a hook's input to its answer, and in time.

A developer waits for this at every tool call, so it loads no click, and no SDK until a person is asked.
"""

import argparse
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from handraise.agent_runtime.errors import HandraiseError, Revoked
from handraise.agent_runtime.hooks import interrupts, notes, post_tool
from handraise.agent_runtime.hooks.actions import Denied
from handraise.agent_runtime.hooks.client import CodingAgent, Options, ToolCall, Turn, Verdict, Wake
from handraise.util import exact_json
from handraise.util.problem import Problem

MOST_SECONDS = 7 * 86400
_OVERTIME_SECONDS = 3
_MOST_BYTES = 64 << 20


def main(agent: CodingAgent, arguments: Sequence[str]) -> None:
    said = _Run(agent, _options(agent, arguments)).answer()
    with suppress(BrokenPipeError):  # The client has gone.
        if isinstance(said, Wake):
            print(said.text, file=sys.stderr, flush=True)
            sys.exit(2)
        if said:
            print(json.dumps(said), flush=True)


def _options(agent: CodingAgent, arguments: Sequence[str]) -> Options:
    about = f"{agent.label}'s hook, on standard input and output. `hook install` explains the options."
    parser = argparse.ArgumentParser(f"handraise hook {agent.name}", description=about, allow_abbrev=False)
    parser.add_argument("--timeout", type=float, default=agent.default_seconds, metavar="SECONDS")
    parser.add_argument("--connection", type=Path, metavar="FILE", help="A JSON file with `url` and `token`.")
    parser.add_argument("--profile", metavar="NAME", help="Use the connection that `hook install` saved.")
    parser.add_argument("--url", help="The service, whatever the connection says.")
    parser.add_argument("--relay", action="store_true")
    parser.add_argument("--hold", type=float, default=0, metavar="SECONDS")
    parser.add_argument("--reads-when-down", action="store_true")
    options = Options(**vars(parser.parse_args(arguments)))
    if not (0 < options.timeout <= MOST_SECONDS and 0 <= options.hold <= MOST_SECONDS):
        parser.error(f"--timeout and --hold take a positive number of seconds, up to {MOST_SECONDS}")
    return options


class _Run:
    def __init__(self, agent: CodingAgent, options: Options) -> None:
        self._agent, self._options = agent, options
        self._deadline = time.monotonic() + options.timeout
        self._done = threading.Event()
        self._checks: list[Callable[[], bool]] = []
        self._markers: list[Path] = []
        self._is_gate = True  # any other event's failure must leave the client to itself
        self._said: object = None

    def answer(self) -> object:
        """The work is in a thread, so that the answer is never late: a late hook lets the call run."""
        for ending in (each for each in signal.Signals if each.name[3:] in ("TERM", "HUP", "INT", "QUIT")):
            signal.signal(ending, lambda *_: self._checks.append(lambda: True))
        threading.Thread(target=self._work, daemon=True).start()
        try:
            while not self._done.wait(0.1):
                if self._is_interrupted():
                    return self._denial(interrupts.REASON)
                if time.monotonic() > self._deadline + _OVERTIME_SECONDS:
                    seconds = self._options.timeout
                    late = (
                        f"No decision came within {seconds:g} s. Nobody refused this, and it is not approved."
                    )
                    return self._denial(late)
            return self._said
        finally:
            for each in self._markers:
                each.unlink(missing_ok=True)

    def _is_interrupted(self) -> bool:
        return any(each() for each in self._checks) or not all(each.exists() for each in self._markers)

    def _denial(self, reason: str) -> object:
        return self._agent.answer(Verdict(False, reason)) if self._is_gate else None

    def _work(self) -> None:
        try:
            self._said = self._dispatch(self._read_call())
        except (Denied, Revoked) as refusal:
            self._said = self._denial(str(refusal))
        except (HandraiseError, Problem) as error:
            self._said = self._denial(f"Nobody has approved this. {error}")
        except BaseException as error:
            cause = f"{type(error).__name__}: {error}"
            self._said = self._denial(f"Nobody has approved this: the hook failed ({cause}).")
        self._done.set()

    def _read_call(self) -> ToolCall:
        agent = self._agent
        # Not sys.stdin, whose lock would stop the interpreter from ending while this thread still waits.
        data = bytearray()
        for chunk in iter(lambda: os.read(0, 1 << 20), b""):  # to its end, or the client's write would fail
            data += chunk if len(data) <= _MOST_BYTES else b""
        if len(data) > _MOST_BYTES:
            raise Denied(f"A tool call may have {_MOST_BYTES >> 20} MB. Do this in smaller parts.")
        try:
            call = exact_json.parse(bytes(data).removeprefix(b"\xef\xbb\xbf"), ToolCall)
        except Problem as problem:
            cause = str(problem).partition(" The fields are")[0]
            raise Denied(f"The hook's input is not a tool call of {agent.label}. {cause}") from None
        if call.hook_event_name not in (agent.event, *agent.relay.events):
            raise Denied(f"`handraise hook {agent.name}` is for {agent.event}, not {call.hook_event_name}.")
        if call.hook_event_name == agent.event and not call.tool_name:
            raise Denied(f"The hook's input is not a tool call of {agent.label}. It names no tool.")
        return call

    def _dispatch(self, call: ToolCall) -> object:
        agent, event = self._agent, call.hook_event_name
        is_question = self._options.relay and call.tool_name in agent.relay.question_tools
        self._is_gate = event == agent.event and not is_question
        self._checks.append(interrupts.interrupt_check(agent, call))
        turn = Turn(agent, call, self._options, self._deadline, self._is_interrupted)
        if self._is_gate:
            from handraise.agent_runtime.hooks.pre_tool import verdict_on

            return agent.answer(verdict_on(turn))
        if event in agent.relay.results:
            return post_tool.after_call(turn)
        if event in agent.relay.resumes:
            notes.end_waits(turn)
            return None
        from handraise.agent_runtime.hooks import relay

        if event == agent.event:
            return agent.answer(relay.question(turn, self._markers.append))
        if event == agent.relay.prompt:
            return relay.prompt(turn, self._markers.append)
        self._deadline = time.monotonic() + relay.reply_seconds(turn) + 10
        return relay.finished(turn, self._markers.append)

"""A server that is a child process, on its standard input and output."""

import asyncio
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from handraise.agent_runtime.gateway.messages import INTERNAL_ERROR, MOST_BYTES, Message, notification
from handraise.agent_runtime.gateway.upstream import NotSent, Upstream, secrets_among
from handraise.util import exact_json

# Clients give the gateway itself about two seconds to end.
_PATIENCE_SECONDS = 1


class Process(Upstream):
    def __init__(self, command: Sequence[str]) -> None:
        # With the agent's token, the server could ask and claim in the agent's name.
        self._environment = {
            name: value for name, value in os.environ.items() if not name.startswith("HANDRAISE_")
        }
        super().__init__(secrets_among(self._environment, command))
        self._command = command
        self._child: asyncio.subprocess.Process | None = None
        self._started = asyncio.Event()
        self._reading = asyncio.create_task(self._run())

    async def send(self, message: Message) -> None:
        await self._started.wait()
        self._write(message)

    async def close(self) -> None:
        await self._started.wait()
        self._end(self.cause)
        if (child := self._child) is not None and child.stdin is not None:
            child.stdin.close()
            for ending in ("SIGTERM", "SIGKILL"):
                await asyncio.wait([self._reading], timeout=_PATIENCE_SECONDS)
                with suppress(ProcessLookupError, PermissionError):
                    if sys.platform == "win32":
                        child.kill()
                    elif not self._reading.done():  # the group, since npx and uvx pass no signal on
                        os.killpg(child.pid, signal.Signals[ending])
            await asyncio.wait([self._reading], timeout=_PATIENCE_SECONDS)

    async def _deliver(self, request: Message, schema: Any) -> None:
        await self._started.wait()
        if self._child is None:
            raise NotSent(INTERNAL_ERROR, self.cause)
        self._write(request)

    def _cancel(self, request: Message) -> None:
        self._write(notification("notifications/cancelled", requestId=request["id"]))

    def _write(self, message: Message) -> None:
        if self._child and self._child.stdin and not self.ended.is_set():
            self._child.stdin.write(exact_json.encode(message) + b"\n")

    async def _run(self) -> None:
        program, *arguments = self._command
        try:
            self._child = child = await asyncio.create_subprocess_exec(
                shutil.which(program) or program,  # on Windows, npx is npx.cmd
                *arguments,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=self._environment,
                limit=MOST_BYTES,
                start_new_session=True,
            )
        except OSError as error:
            self._end(f"{program} could not start ({error.strerror}).")
            return
        finally:
            self._started.set()
        assert child.stdout is not None
        try:
            async for line in child.stdout:
                if line.strip() and (message := self._parse(line.decode(errors="replace"))):
                    self._receive(message)
        except ValueError:
            self._end(f"The server sent a message of more than {MOST_BYTES >> 20} MB.")
        self._end(f"The server ended with status {await child.wait()}.")

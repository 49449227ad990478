"""Runs the scans in a process of their own, which lives only while there is work.

The models take more memory than the rest of the service, and their native code reads pictures that an agent
chose. Here a crash or a hang costs one picture, and the memory goes back to the system afterwards.
"""

import io
import os
import subprocess
import sys
import time
from multiprocessing.connection import Connection, Pipe

from handraise.bot.config.model import Redaction
from handraise.model.request import Request

_LONGEST_SCAN = 120
_IDLE_SECONDS = 600


class ScanFailed(Exception):
    pass


class Scanner:
    """For one thread."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._used_at = 0.0

    def scan(self, png: bytes, request: Request, settings: Redaction) -> tuple[bytes, int]:
        """The picture for cards, and how many places are covered in it."""
        try:
            return self._ask(png, request, settings)
        except ScanFailed:
            # The process may have been killed for reasons that have nothing to do with this picture.
            return self._ask(png, request, settings)

    def _ask(self, png: bytes, request: Request, settings: Redaction) -> tuple[bytes, int]:
        _, pipe = self._running = self._running or _start()
        answer: tuple[bytes, int] | str = f"it took more than {_LONGEST_SCAN} seconds"
        try:
            pipe.send((png, request, settings))
            if pipe.poll(_LONGEST_SCAN):
                answer = pipe.recv()
        except (EOFError, OSError):
            answer = "the scanning process ended, perhaps for lack of memory"
        self._used_at = time.monotonic()
        if isinstance(answer, str):
            self.close()
            raise ScanFailed(answer)
        return answer

    def close_if_idle(self) -> None:
        if time.monotonic() - self._used_at > _IDLE_SECONDS:
            self.close()

    def close(self) -> None:
        if self._running is not None:
            (process, pipe), self._running = self._running, None
            process.kill()
            process.wait()
            pipe.close()


def _start() -> tuple["subprocess.Popen[bytes]", Connection]:
    ours, theirs = Pipe()
    with theirs:
        command = [sys.executable, "-m", __name__, str(theirs.fileno())]
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]), ours


def _serve(pipe: Connection) -> None:
    from PIL import Image

    from handraise.bot.commands.screenshots import marked_png
    from handraise.model.images import cover
    from handraise.redaction.screenshot import scan

    os.nice(10)  # decisions come first
    while True:
        try:
            png, request, settings = pipe.recv()
        except EOFError:
            return
        try:
            image = Image.open(io.BytesIO(png)).convert("RGB")
            found = scan(image, settings.patterns, settings.keep)
            cover(image, found)
            pipe.send((marked_png(image, request), len(found)))
        except Exception as error:
            pipe.send(str(error) or type(error).__name__)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))

"""The agent's socket to the service. It has threads of its own, so a slow line never holds the screen up."""

import io
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import httpx
import msgspec
from PIL import Image, ImageChops
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import connect
from websockets.sync.connection import Connection

from handraise.agent_runtime.transports.base import retry_delay
from handraise.model import screen
from handraise.model.screen import FRAME_HEAD, FromAgent, FromPerson, Status
from handraise.util.proxies import proxy_for

QUALITY, LARGEST = 75, 1920  # of a JPEG, and the pixels along its side
_AHEAD = 4  # frames that may be on their way
_FRAME_SECONDS = 0.025
_BLOCK = 16  # a JPEG's own, so that a patch has no seam
_MESSAGE = msgspec.json.Decoder(FromPerson)

log = logging.getLogger("handraise")
_SILENT = logging.Logger("silent", logging.CRITICAL + 1)  # At debug level, the library logs each message.


class Link:
    def __init__(self, wake: Callable[[], None]) -> None:
        self.is_watched = self.was_watched = False
        self.responses: dict[int, screen.Respond] = {}  # also here, since a dialog holds up all other input
        self.typed_prompts: set[int] = set()  # those whose response is typed, and not picked
        self.is_over: Callable[[], bool] = lambda: False
        self._wake, self._closed, self._news = wake, threading.Event(), threading.Condition()
        self._inputs: deque[FromPerson] = deque()
        self._outbox: deque[FromAgent] = deque()
        self._socket: Connection | None = None
        self._status: Status | None = None
        self._frame: bytes | Image.Image | None = None
        self._is_owed, self._sent, self._seen = False, 0, 0
        self._drawn: Image.Image | None = None  # what the person's page has

    def open(self, url: str, secret: str) -> None:
        for work, arguments in ((self._stay_connected, (url, secret)), (self._write, ())):
            threading.Thread(target=work, args=arguments, name="handraise-take-over", daemon=True).start()

    def close(self) -> None:
        self.is_over = lambda: True
        with self._news:
            self._closed.set()
            self._news.notify()

    def take(self) -> list[FromPerson]:
        """What has come, without the moves that a later one outdates, and with adjoining texts as one."""
        taken: list[FromPerson] = []
        while self._inputs:
            match taken[-1:], self._inputs.popleft():
                case [screen.Pointer(phase="move")], screen.Pointer(phase="move") as move:
                    taken[-1] = move
                case [screen.Text(first)], screen.Text(second):
                    taken[-1] = screen.Text(first + second)
                case _, other:
                    taken.append(other)
        return taken

    def show(self, frame: bytes | Image.Image | None) -> None:
        """The screen as it is now, as a JPEG or a picture. None forgets it."""
        with self._news:
            self._frame, self._is_owed = frame, frame is not None
            self._news.notify()

    def tell(self, status: Status) -> None:
        if status.prompt and status.prompt.kind == "prompt":
            self.typed_prompts.add(status.prompt.id)
        if status != self._status:
            self._status = status
            self.say(status)

    def say(self, message: FromAgent) -> None:
        with self._news:
            if self.is_watched or isinstance(message, screen.Hello):
                self._outbox.append(message)
                self._news.notify()

    def _stay_connected(self, url: str, secret: str) -> None:
        failures = 0
        while not self._closed.is_set():
            try:
                with connect(
                    url,
                    additional_headers={"Authorization": f"Bearer {secret}"},
                    ssl=httpx.create_ssl_context() if url.startswith("wss") else None,
                    proxy=proxy_for(url),
                    compression=None,
                    close_timeout=1,
                    logger=_SILENT,
                ) as socket:
                    self._socket = socket
                    self._hear(screen.Left())
                    while not self._closed.is_set():
                        with suppress(msgspec.DecodeError):  # from a later version
                            self._hear(_MESSAGE.decode(socket.recv()))
                        failures = 0
            except ConnectionClosed:
                pass
            except (WebSocketException, OSError) as error:
                if failures == 2:
                    log.warning(
                        "The screen cannot be shown through %s (%s). Any proxy in between must pass"
                        " WebSockets. Trying again.",
                        *(url.partition("/v1/")[0], error),
                    )
            self._socket = None
            self._hear(screen.Left())
            failures += 1
            self._closed.wait(retry_delay(failures))

    def _hear(self, message: FromPerson) -> None:
        with self._news:
            if isinstance(message, screen.Seen):
                self._seen = max(self._seen, min(message.frame, self._sent))
                self._news.notify()
                return
            if isinstance(message, screen.Watch):
                self.is_watched = self.was_watched = True
                self._drawn, self._is_owed, self._seen = None, self._frame is not None, self._sent
                self._outbox.extend([self._status] if self._status else [])
            elif isinstance(message, screen.Left):
                self.is_watched = False
                self._outbox.append(screen.Hello())  # The person may have another page open.
            elif isinstance(message, screen.Respond):
                self.responses[message.prompt] = message
            self._inputs.append(message)
            self._news.notify()
        self._wake()

    def _write(self) -> None:
        def has_room() -> bool:
            return self._is_owed and self.is_watched and self._sent - self._seen < _AHEAD

        while not self._closed.is_set():
            with self._news:
                self._news.wait_for(lambda: self._outbox or has_room() or self._closed.is_set())
                messages = [msgspec.json.encode(self._outbox.popleft()) for _ in range(len(self._outbox))]
                frame = self._next_frame() if has_room() else None
            if socket := self._socket:
                with suppress(WebSocketException, OSError):  # After a reconnect, all is sent afresh.
                    for each in messages:
                        socket.send(each.decode())
                    if frame:
                        socket.send(frame)
                        time.sleep(_FRAME_SECONDS)
        if socket := self._socket:
            socket.close()

    def _next_frame(self) -> bytes | None:
        """Only the part that has changed, so a blinking caret costs next to nothing."""
        frame, self._is_owed = self._frame, False
        assert frame is not None
        picture = Image.open(io.BytesIO(frame)) if isinstance(frame, bytes) else frame
        if max(picture.size) > LARGEST:
            frame = picture = picture.reduce(-(-max(picture.size) // LARGEST))
        drawn, self._drawn, whole = self._drawn, picture, (0, 0, *picture.size)
        box = (
            ImageChops.difference(drawn, picture).getbbox() if drawn and drawn.size == picture.size else whole
        )
        if box is None:
            return None
        box = (box[0] - box[0] % _BLOCK, box[1] - box[1] % _BLOCK, box[2], box[3])
        if isinstance(frame, bytes) and (box[2] - box[0]) * (box[3] - box[1]) > whole[2] * whole[3] / 2:
            box, jpeg = whole, frame
        else:
            picture.crop(box).save(file := io.BytesIO(), "JPEG", quality=QUALITY)
            jpeg = file.getvalue()
        self._sent += 1
        return FRAME_HEAD.pack(self._sent, *box[:2], *picture.size) + jpeg

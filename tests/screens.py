"""Both ends of a take-over on bare sockets, with no browser on either side."""

import io
import json
import secrets
from contextlib import suppress

import pytest
from PIL import Image
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from handraise.model.screen import FRAME_HEAD, key_of
from tests.bot.web.browsing import Visitor

SECONDS = 30


class End:
    def open(self, url, headers):
        self.socket = connect(
            url.replace("http", "ws", 1), additional_headers=headers, proxy=None, max_size=None
        )
        self.heard = []
        return self

    def send(self, type, **fields):
        self.socket.send(json.dumps({"type": type, **fields}))

    def receive(self, timeout=SECONDS):
        message = self.socket.recv(timeout)
        message = json.loads(message) if isinstance(message, str) else {"type": "frame", "data": message}
        self.heard.append(message["type"])
        return message

    def expect(self, type, where=lambda message: True):
        while not ((message := self.receive())["type"] == type and where(message)):
            pass
        return message

    def closing_code(self):
        with pytest.raises(ConnectionClosed) as closed:
            self.expect("nothing")
        return closed.value.rcvd.code


class BareAgent(End):
    def __init__(self, world, request, url=None):
        path, self.secret = f"/v1/requests/{request['id']}/screen", secrets.token_hex()
        assert world.call("POST", path, body={"key": key_of(self.secret)}).status_code == 200
        self.open((url or world.url) + path, {"Authorization": f"Bearer {self.secret}"}).send("hello")


class BarePerson(End):
    """Does what the page's script does. `picture` is the screen as they see it."""

    def __init__(self, world, request, name="mei"):
        self.web, self.request, self.path = Visitor(world, name), request, f"/requests/{request['id']}/screen"
        self.url, self.picture, self.status, self.bytes, self.frames = world.url, None, {}, 0, 0

    def take(self):
        """The page that the button leads to."""
        return self.web.submit(self.path)

    def connect(self, csrf=None):
        cookies = "; ".join(f"{name}={value}" for name, value in self.web.cookies.items())
        self.open(f"{self.url}{self.path}?csrf={csrf or self.web.csrf}", {"Cookie": cookies})
        with suppress(ConnectionClosed):
            self.send("watch")
        return self

    def take_and_see(self):
        assert self.take().url.path == self.path
        self.connect().expect("frame")
        return self

    def receive(self, timeout=SECONDS):
        message = super().receive(timeout)
        self.bytes += len(message.get("data") or json.dumps(message))
        if message["type"] == "hello":
            self.send("watch")
        elif message["type"] == "status":
            self.status = message
        elif message["type"] == "frame":
            number, left, top, *size = FRAME_HEAD.unpack_from(message["data"])
            self.send("seen", frame=number)
            if self.picture is None or list(self.picture.size) != size:
                self.picture = Image.new("RGB", size)
            self.picture.paste(Image.open(io.BytesIO(message["data"][FRAME_HEAD.size :])), (left, top))
            self.frames += 1
        return message

    def until(self, condition):
        while not condition():
            self.receive()

    def sees(self, point, colour):
        self.until(
            lambda: max(abs(a - b) for a, b in zip(self.picture.getpixel(point), colour, strict=True)) < 24
        )

    def point(self, phase, x, y, **more):
        self.send("pointer", phase=phase, x=x / self.picture.width, y=y / self.picture.height, **more)

    def click(self, x, y):
        self.point("down", x, y)
        self.point("up", x, y)

    def flush(self):
        self.send("flush")
        self.expect("flush")

    def hand_back(self):
        self.flush()
        assert self.web.answer(self.request).status_code == 200
        self.close()

    def close(self):
        self.socket.close()
        self.web.close()

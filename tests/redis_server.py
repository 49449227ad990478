"""A real, throwaway Redis on loopback."""

import os
import shutil
import socket
import subprocess
import time

import pytest
import redis

from handraise.store.redis.private_server import find_server
from tests.node import TOOLS


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RedisServer:
    """With `durable`, what it acknowledged survives `kill()` and `start()`."""

    def __init__(self, folder, *, durable=False, options=()):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        persistence = ["--appendonly", "yes", "--appendfsync", "always"] if durable else []
        self._options = ["--bind", "127.0.0.1", "--dir", str(folder), "--save", "", *persistence, *options]
        # Another test may take the port between the probe and the start.
        for _ in range(5):
            self.port = free_port()
            if self._try_start():
                return
        raise RuntimeError("redis-server did not start")

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    def client(self):
        return redis.Redis("127.0.0.1", self.port, decode_responses=True, protocol=2)

    def start(self):
        assert self._try_start(), "redis-server did not start again"

    def _try_start(self):
        command = [find_server(), "--port", str(self.port), *self._options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            try:
                with redis.Redis("127.0.0.1", self.port, retry=None, protocol=2) as client:
                    if client.info("server")["process_id"] == self.process.pid and client.ping():
                        return True
            except redis.RedisError:
                pass
            time.sleep(0.01)
        return False

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(params=["redis-7", "redis-8", "valkey-9"])
def each_server(request, tmp_path_factory, monkeypatch):
    """Makes each server in turn the one on PATH, for this process and those that it starts."""
    program = shutil.which(request.param, path=f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}")
    if program is None:
        pytest.skip(f"needs {request.param}: run `make dev`")
    folder = tmp_path_factory.mktemp("server")
    (folder / "redis-server").symlink_to(program)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return request.param

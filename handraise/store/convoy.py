"""Runs many short pieces of work in one thread, and sends their Redis commands together.

A thread for each would spend more on passing the interpreter lock around than on the work. Here each
piece runs in a greenlet until it needs Redis; then all their commands make one round trip, and one fsync.
"""

import queue
import threading
from collections.abc import Callable
from typing import Any

from greenlet import getcurrent, greenlet

# Told how each finished piece ended: (its tag, what it returned, what it raised).
Finished = Callable[[list[tuple[Any, Any, BaseException | None]]], None]

_MOST_AT_ONCE = 64


class WouldBlock(BaseException):
    """The work needs something slow. It has written nothing, so run it again in a thread of its own."""


class _Piece(greenlet):
    tag: Any
    command: tuple[tuple[Any, ...], dict[str, Any]]


def in_convoy() -> bool:
    return isinstance(getcurrent(), _Piece)


def let_convoys_carry(redis: Any) -> None:
    """From now on, a command that is given inside a convoy travels with it."""
    alone = redis.execute_command

    def execute_command(*args: Any, **options: Any) -> Any:
        piece = getcurrent()
        if not isinstance(piece, _Piece) or piece.parent is None:
            return alone(*args, **options)
        piece.command = args, options
        return piece.parent.switch()

    redis.execute_command = execute_command


class Convoy:
    def __init__(self, name: str, redis: Any, finished: Finished) -> None:
        self._redis = redis
        self._finished = finished
        self._arrivals: queue.SimpleQueue[tuple[Any, Callable[[], Any]] | None] = queue.SimpleQueue()
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def add(self, tag: Any, work: Callable[[], Any]) -> None:
        self._arrivals.put((tag, work))

    def close(self) -> None:
        self._arrivals.put(None)

    def _run(self) -> None:
        waiting: list[_Piece] = []
        while True:
            ended: list[tuple[Any, Any, BaseException | None]] = []
            resumed, waiting = zip(waiting, self._send(waiting), strict=True), []
            for piece, reply in resumed:
                _step(
                    piece,
                    piece.throw if isinstance(reply, Exception) else piece.switch,
                    reply,
                    waiting,
                    ended,
                )
            if ended:
                self._finished(ended)
                ended = []
            while len(waiting) < _MOST_AT_ONCE and not ((waiting or ended) and self._arrivals.empty()):
                if (arrival := self._arrivals.get()) is None:
                    return
                piece = _Piece(lambda work: work())
                piece.tag = arrival[0]
                _step(piece, piece.switch, arrival[1], waiting, ended)
            if ended:
                self._finished(ended)

    def _send(self, pieces: list[_Piece]) -> list[Any]:
        if not pieces:
            return []
        pipeline = self._redis.pipeline(transaction=False)
        try:
            for piece in pieces:
                pipeline.execute_command(*piece.command[0], **piece.command[1])
            return list(pipeline.execute(raise_on_error=False))
        except Exception as error:
            return [error] * len(pieces)


def _step(
    piece: _Piece,
    resume: Callable[[Any], Any],
    value: Any,
    waiting: list[_Piece],
    ended: list[tuple[Any, Any, BaseException | None]],
) -> None:
    try:
        result = resume(value)
    except (Exception, WouldBlock) as error:
        ended.append((piece.tag, None, error))
        return
    if piece.dead:
        ended.append((piece.tag, result, None))
    else:
        waiting.append(piece)

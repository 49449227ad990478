"""All that the service keeps: Redis, and the files. The other modules here say what is kept where."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from redis.exceptions import NoScriptError

from handraise.store.blobs.files import Files, StoredFile
from handraise.store.blobs.screenshots import Screenshots
from handraise.store.redis.connection import StoreError, connect
from handraise.store.redis.guesses import Guesses
from handraise.store.redis.keys import WITNESS
from handraise.store.redis.pipelining import PipelinedRedis, is_pipelined, leave_pipeline, weigh
from handraise.store.redis.transaction import COMMIT, COMMIT_WHEN_FULL, Transaction, sha1_of
from handraise.util import exact_json
from handraise.util.problem import Problem

T = TypeVar("T")

_TRIES = 200
_DIGESTS = {each: sha1_of(each) for each in (COMMIT, COMMIT_WHEN_FULL)}
_REPLICA_MS = 3000
_CONFIRM = "handraise:confirm"  # channel that nobody listens to


class Unconfirmed(Problem, StoreError):
    """To a caller it is a refusal, and to work in the background an outage of Redis."""


class _OffTheLoop:
    """Files are slow, so pipelined work that comes to one starts again in a thread."""

    def __init__(self, files: Files) -> None:
        self._files = files

    def _slow(self) -> Files:
        leave_pipeline()
        return self._files

    def put(self, name: str, data: bytes) -> None:
        self._slow().put(name, data)

    def get(self, name: str) -> bytes | None:
        return self._slow().get(name)

    def modified(self, name: str) -> float | None:
        return self._slow().modified(name)

    def delete(self, name: str) -> None:
        self._slow().delete(name)

    def under(self, folder: str, after: str = "") -> Iterator[StoredFile]:
        return self._slow().under(folder, after)


class Store:
    def __init__(self, url: str, files: Files, *, replicas: int = 0) -> None:
        self.url, self.replicas = url, replicas
        self.files: Files = _OffTheLoop(files)
        self.screenshots = Screenshots(self.files)
        self._plain = connect(url)  # owns the connections
        self.redis = PipelinedRedis(connection_pool=self._plain.connection_pool)  # for this package alone
        self.marker_count = 0  # the last that this process saw. Nothing is committed to a Redis with less.
        self._guesses = Guesses()  # the event loop's alone

    def close(self) -> None:
        self._plain.close()

    def ping(self) -> bool:
        return bool(self.redis.ping())

    def require_room(self) -> None:
        """Raises what a commit would on a full Redis."""
        self.redis.eval("#!lua\nreturn 1", 0)

    def load(self, key: str, shape: type[T]) -> T | None:
        value = self.redis.get(key)
        return None if value is None else exact_json.decode(weigh(value), shape)

    def load_all(self, keys: Sequence[str], shape: type[T]) -> list[T]:
        """Those that are there."""
        values = self.redis.mget(keys) if keys else []
        return [exact_json.decode(weigh(value), shape) for value in values if value is not None]

    def reading(self) -> Transaction:
        """One that is never committed."""
        return Transaction(self.redis)

    def transact(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` until its writes commit. It may run many times, so it must do nothing else."""
        if is_quick := is_pipelined():
            transaction = Transaction(self.redis, self._guesses)
            try:
                result = work(transaction)
            except StoreError:
                raise
            except Exception:
                pass  # Only a commit proves a guess, so whatever comes without one is worked out again.
            else:
                if transaction.changes_anything and self._commit(transaction):
                    self._guesses.learn(transaction.known)
                    return result
        for attempt in range(_TRIES):
            transaction = Transaction(self.redis)
            try:
                result = work(transaction)
            except Problem as refusal:
                if isinstance(refusal, StoreError) or not transaction.is_torn():
                    raise
                continue
            if not transaction.changes_anything or self._commit(transaction):
                if is_quick:
                    self._guesses.learn(transaction.known)
                return result
            if not is_quick:
                time.sleep(random.uniform(0, min(attempt, 20) / 1000))
        raise Problem(503, "busy", "Too many writers want the same record. Try again.")

    def confirm(self, transaction: Transaction) -> None:
        """Have it commit only if no fail-over can take back what it read.

        A master that was cut off or paused goes on answering, from a history that will be dropped.
        It also lacks what its successor has, so confirm before saying that something is missing.
        """
        if self.replicas:
            # Replicas confirm writes in order, so confirming this one confirms all before it.
            transaction.write("PUBLISH", _CONFIRM, "")

    def _commit(self, transaction: Transaction) -> bool:
        # Those that make room also keep the record, and so are how a rollback gets noticed.
        script, least = (COMMIT_WHEN_FULL, 0) if transaction.makes_room else (COMMIT, self.marker_count)
        if (outcome := self._run(script, transaction.packed(), WITNESS, least)) < 0:
            raise Unconfirmed(503, "unavailable", "Redis has lost data, which is being checked. Try again.")
        return bool(outcome)

    def _run(self, script: str, *args: bytes | str | int) -> int:
        if not self.replicas:
            try:  # redis-py's own Script costs as much as the rest of the call
                return int(self.redis.execute_command("EVALSHA", _DIGESTS[script], 0, *args))
            except NoScriptError:
                return int(self.redis.eval(script, 0, *args))
        # WAIT counts only the writes of its own connection, which a pipeline guarantees.
        pipeline = self.redis.pipeline(transaction=False)
        pipeline.eval(script, 0, *args)
        pipeline.wait(self.replicas, _REPLICA_MS)
        outcome, copies = pipeline.execute()
        if outcome > 0 and copies < self.replicas:
            raise Unconfirmed(503, "unreplicated", "No Redis replica confirmed the write in time. Try again.")
        return int(outcome)

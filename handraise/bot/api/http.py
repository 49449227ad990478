"""What every route needs: the caller, a bounded body, a thread to work in, and JSON out."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal, ParamSpec, TypeVar

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from handraise.bot.api.waiters import Waiters
from handraise.bot.bot import Bot
from handraise.bot.setup import Caller
from handraise.core import exact_json
from handraise.core.problem import Problem, too_large

P = ParamSpec("P")
T = TypeVar("T")

_BODY_SECONDS = 30
_SUBMITS_PER_AGENT = 8


class Pool:
    def __init__(self, name: str, threads: int) -> None:
        self._executor = ThreadPoolExecutor(threads, name)

    async def __call__(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.get_running_loop().run_in_executor(
            self._executor, partial(work, *args, **kwargs)
        )

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


class Context:
    """One per process, at `app.state.context`."""

    def __init__(self, bot: Bot) -> None:
        self.bot = bot
        self.waiters = Waiters(bot)
        # Apart, so that neither a flood from agents nor a large picture keeps a person's click waiting.
        self.for_agents = Pool("agents", 8)
        self.for_pictures = Pool("pictures", 2)
        self.for_people = Pool("people", 16)
        self.submitting: defaultdict[str, asyncio.Semaphore] = defaultdict(
            partial(asyncio.Semaphore, _SUBMITS_PER_AGENT)
        )

    def close(self) -> None:
        self.waiters.drain()
        for pool in (self.for_agents, self.for_pictures, self.for_people):
            pool.close()


def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


def bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def caller_of(request: Request, kind: Literal["agent", "person"] | None = None) -> Caller:
    caller = context_of(request).bot.setup.caller(bearer(request))
    if caller is None:
        raise Problem(
            401, "unauthorized", "Send a token from handraise.yaml as `Authorization: Bearer TOKEN`."
        )
    if kind is not None and caller.kind != kind:
        raise Problem(
            403, "forbidden", f"This route takes {'an' if kind == 'agent' else 'a'} {kind}'s token."
        )
    return caller


async def read_body(request: Request, most: int) -> bytes:
    refusal = too_large(f"The body of this request may be {most:,} bytes. See the limits in docs/api.md.")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > most:
        raise refusal
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise refusal
    except (TimeoutError, ClientDisconnect):
        raise Problem(
            408, "slow_body", f"The body did not arrive within {_BODY_SECONDS} s. Send it again."
        ) from None
    return bytes(body)


def json_response(value: object, status: int = 200) -> Response:
    return Response(exact_json.encode(value), status, {"Cache-Control": "no-store"}, "application/json")


def problem_response(problem: Problem) -> Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "1"}}
    body = exact_json.encode(problem.document())
    return Response(body, problem.status, headers.get(problem.status), "application/problem+json")

"""What every route needs: the caller, a bounded body, JSON out, and refusals."""

import asyncio
import logging
from typing import TypeVar

import msgspec
from fastapi import Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection

from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Caller
from handraise.bot.http.admission import Capacity
from handraise.bot.http.speed import Pool
from handraise.bot.http.waiters import Waiters
from handraise.routing.people.enrollment import TOKEN_PREFIX
from handraise.store.redis.connection import StoreError
from handraise.util import exact_json
from handraise.util.problem import Problem, invalid, too_large

T = TypeVar("T")

REFUSALS = (Problem, HTTPException, StoreError, OSError)

_BODY_SECONDS = 30
_LARGE_BODY = 64 * 1024

log = logging.getLogger("handraise.api")


class Context:
    """One per process, at `app.state.context`."""

    def __init__(self, commands: Commands) -> None:
        self.commands = commands
        self.waiters = Waiters(commands.store)
        self.room = Capacity()
        # Apart, so that neither a flood from agents nor a large picture keeps a person's click waiting.
        self.for_agents = Pool(commands.store, "agents", 8)
        self.for_pictures = Pool(commands.store, "pictures", 2)
        self.for_people = Pool(commands.store, "people", 16)
        self._turns: dict[tuple[str, bool], asyncio.Semaphore] = {}

    def turn(self, agent: str, request: Request) -> asyncio.Semaphore:
        """Bounds the memory and the work that one agent can hold."""
        declared = request.headers.get("content-length", "")
        large = not declared.isdecimal() or int(declared) > _LARGE_BODY
        if (agent, large) not in self._turns:
            self._turns[agent, large] = asyncio.Semaphore(4 if large else 32)
        return self._turns[agent, large]

    async def close(self) -> None:
        await self.waiters.close()
        for pool in (self.for_agents, self.for_pictures, self.for_people):
            await pool.close()


def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


def bearer(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def caller_of(request: Request) -> Caller:
    commands, token = context_of(request).commands, bearer(request)
    if enrolled := commands.setup.enrollment(token, now := commands.clock()):
        commands.current.last_uses.note(enrolled.id, now)
        return Caller("agent", enrolled.agent)
    caller = commands.setup.caller(token, now)
    if caller is None and token.startswith(TOKEN_PREFIX):
        raise Problem(
            401,
            "unauthorized",
            "This machine's token has expired or was revoked, or its person may no longer enrol agents."
            " Run `handraise enroll` again; for a hook, `handraise hook install`.",
        )
    if caller is None:
        if context_of(request).commands.setup.service_with(bearer(request)):
            raise Problem(403, "forbidden", "A service's token only redeems receipts.")
        raise Problem(
            401,
            "unauthorized",
            "Send a token from handraise.yaml as `Authorization: Bearer TOKEN`. A person's token, and"
            " that of an agent that is tied to them, ends when they leave.",
        )
    return caller


async def agent_of(request: Request) -> str:
    context, caller = context_of(request), caller_of(request)
    if caller.kind != "agent":
        route = request.url.path[:100]
        await context.for_people(
            context.commands.record, "refused", caller.name, "api", reason="person_token", route=route
        )
        raise Problem(403, "forbidden", "This route takes an agent's token.")
    return caller.name


async def read_body(request: Request, most: int) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > most:
        raise _too_large(most)
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise _too_large(most)
    except (TimeoutError, ClientDisconnect):
        raise Problem(
            408, "slow_body", f"The body did not arrive within {_BODY_SECONDS} s. Send it again."
        ) from None
    return bytes(body)


def read_query(request: Request, shape: type[T]) -> T:
    try:
        return msgspec.convert(dict(request.query_params), shape, strict=False)
    except msgspec.ValidationError as error:
        raise invalid(f"{error}. /openapi.json lists the parameters.") from None


def _too_large(most: int) -> Problem:
    return too_large(
        f"The body of this request may be {most:,} bytes. See the limits in docs/reference/api.md."
    )


def json_response(value: object, status: int = 200) -> Response:
    return Response(exact_json.encode(value), status, {"Cache-Control": "no-store"}, "application/json")


def problem_response(problem: Problem) -> Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "1"}}
    body = exact_json.encode(problem.document())
    return Response(body, problem.status, headers.get(problem.status), "application/problem+json")


def as_problem(error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, HTTPException):
        return Problem(error.status_code, "http", f"{error.detail}. The routes are listed at /openapi.json.")
    log.warning("A store refused: %s", error)
    cause = (
        "Redis is unreachable, out of memory or out of disk"
        if isinstance(error, StoreError)
        else "The file store is full or unreachable"
    )
    return Problem(503, "unavailable", f"{cause}. Try again; the service's log has the cause.")


async def refuse(request: Request, error: Exception) -> Response:
    response = problem_response(as_problem(error))
    response.headers.update(getattr(error, "headers", None) or {})
    return response

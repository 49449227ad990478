"""Tells an open page when to fetch itself again. The hints carry nothing, so the page's own checks hold."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from handraise.bot.http.context import context_of
from handraise.bot.http.waiters import ANY
from handraise.bot.web.pages import HEADERS
from handraise.bot.web.visit import Visit
from handraise.store.redis.connection import StoreError

router = APIRouter(include_in_schema=False)

_LEAST_GAP = 1.0
# Shifts and deliveries change without a hint, and proxies drop a silent connection.
_LONGEST_GAP = 20.0
_SHORT_GAP = 3.0  # for a page that is about just such things


def _is_signed_in(request: Request) -> bool:
    visit = Visit(request)
    # An error status would make the browser give up for good; the page's fetch reports the outage.
    try:
        visit.identify()
    except StoreError:
        return True
    return visit.person is not None


@router.get("/live")
async def live(request: Request) -> Response:
    if not await run_in_threadpool(_is_signed_in, request):
        return Response(status_code=401, headers=HEADERS)
    waiters, room = context_of(request).waiters, context_of(request).room
    gap = _SHORT_GAP if "often" in request.query_params else _LONGEST_GAP

    async def hints() -> AsyncIterator[str]:
        with room.waiting(), waiters.watch(request.query_params.get("request") or ANY) as changed:
            while not waiters.draining:
                changed.clear()
                yield "retry: 2000\ndata: changed\n\n"
                if not await run_in_threadpool(_is_signed_in, request):
                    return
                await asyncio.sleep(_LEAST_GAP)
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), gap)

    return StreamingResponse(
        hints(), headers=HEADERS | {"X-Accel-Buffering": "no"}, media_type="text/event-stream"
    )

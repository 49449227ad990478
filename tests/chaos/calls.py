"""Plain HTTP to whichever bot answers. It costs a fraction of what the SDK does."""

import asyncio
import json
import random
from contextlib import suppress

import aiohttp


class Api:
    def __init__(self, urls, tokens):
        self.urls, self._tokens = urls, tokens
        self._http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def close(self):
        await self._http.close()

    async def call(self, method, path, who, body=None, seconds=4, once=None):
        """(status, document), sent again through any outage. A call that was given up may still arrive."""
        headers, pause = {"Authorization": "Bearer " + self._tokens.get(who, f"{who}-token")}, 0.05
        headers |= {"Idempotency-Key": once} if once else {}
        while True:
            with suppress(aiohttp.ClientError, TimeoutError):
                url = f"{random.choice(self.urls)}/v1{path}"
                async with (
                    asyncio.timeout(seconds),
                    self._http.request(method, url, json=body, headers=headers) as response,
                ):
                    data = await response.read()
                if response.status != 503:
                    assert response.status < 500, f"{method} {path} got {response.status} {data}"
                    return response.status, json.loads(data) if "json" in response.content_type else data
            await asyncio.sleep(pause := min(pause * 2, 1))

    async def get(self, path, who, seconds=4):
        status, document = await self.call("GET", path, who, seconds=seconds)
        assert status == 200, f"GET {path} got {status} {document}"
        return document

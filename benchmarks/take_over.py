"""A take-over on loopback at 1280×800, through a real `serve`: one alone, and then ten at once.

python -m benchmarks.take_over [--at-once 10] [--seconds 5]
"""

import argparse
import asyncio
import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import median, quantiles

from playwright.async_api import async_playwright

from benchmarks.speed.service import serving
from benchmarks.targets import report
from handraise import AsyncClient
from handraise.browser import AsyncGuard
from tests.agent_runtime.browser.site import LAUNCH
from tests.screens import BarePerson

# Each press changes the whole page, a knob follows the pointer, and a caret blinks.
PAGE = f"""<body style="margin: 0; font: 16px/24px sans-serif; user-select: none" onmousedown="return false">
<input autofocus><p style="margin: 60px">{"Order 8812 was lost in transit, and 12,000 is due. " * 150}</p>
<div id=knob style="position: fixed; top: 370px; width: 60px; height: 60px; background: #1457e6"></div>
<script>
  onpointerdown = () => (document.bgColor = document.bgColor == "#cccccc" ? "#ffffff" : "#cccccc");
  onpointermove = (event) => (knob.style.left = `${{event.x}}px`);
</script>"""
SHADES = (204, 204, 204), (255, 255, 255)


def agents(url, count):
    async def one(browser, client):
        page = await browser.new_page(viewport={"width": 1280, "height": 800})
        await page.set_content(PAGE)
        assert await AsyncGuard(page, client, patience=60).take_over("login", "Please sign in")

    async def together():
        client = AsyncClient(url, "order-bot-token", redact=False, quiet=True)
        async with async_playwright() as playwright, client:
            browser = await playwright.chromium.launch(**LAUNCH)
            await asyncio.gather(*(one(browser, client) for _ in range(count)))

    asyncio.run(together())


def watch(person, seconds):
    end = time.monotonic() + seconds
    with suppress(TimeoutError):
        while (left := end - time.monotonic()) > 0:
            person.receive(left)


def presses(person, count=30):
    """Milliseconds from each press until its frame is decoded."""
    for number in range(count):
        watch(person, 0.2)
        started = time.perf_counter()
        person.click(640, 400)
        person.sees((1270, 10), SHADES[number % 2])
        yield (time.perf_counter() - started) * 1000


def drag(person, seconds):
    """Frames a second, with the 40 moves a second that the page sends."""
    person.point("down", 100, 400)
    frames, started = person.frames, time.monotonic()
    while (elapsed := time.monotonic() - started) < seconds:
        person.point("move", 100 + elapsed * 200 % 1000, 400)
        watch(person, 0.025)
    person.point("up", 100, 400)
    return (person.frames - frames) / elapsed


def decisions(world, seconds):
    """Milliseconds for each answer to an ordinary request."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        path = f"/v1/requests/{world.submit('other-bot')['id']}/decision"
        started = time.perf_counter()
        assert world.call("POST", path, "mei", {"verdict": "approve", "revision": 1}).status_code == 200
        yield (time.perf_counter() - started) * 1000
        time.sleep(0.02)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at-once", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    count, seconds = options.at_once, options.seconds
    with serving() as world, ThreadPoolExecutor(count) as pool:
        process = multiprocessing.get_context("spawn").Process(
            target=agents, args=(world.url, count), daemon=True
        )
        process.start()
        first, *others = [BarePerson(world, each) for each in world.open_requests(count)]
        first.take_and_see()
        lag, rate = list(presses(first)), drag(first, seconds)
        watch(first, 1)
        sent = first.bytes
        watch(first, seconds)
        still = (first.bytes - sent) / seconds

        people = [first, *(each.take_and_see() for each in others)]
        rates = pool.map(lambda person: drag(person, seconds), people)
        answers, rates = list(decisions(world, seconds)), list(rates)
        list(pool.map(BarePerson.hand_back, people))
        process.join(120)
        assert process.exitcode == 0
    print(f"With {count} dragging: {median(rates):.1f} frames a second each, and a decision takes", end=" ")
    print(f"{quantiles(answers, n=20, method='inclusive')[-1]:.0f} ms at p95")
    report(
        [
            ("From a press to its frame, p50 (ms)", median(lag), "at most", 150),
            ("Frames a second while dragging", rate, "at least", 10),
            ("Bytes a second on a still page with a blinking caret", still, "at most", 2000),
            (f"A decision while {count} people drag, p50 (ms)", median(answers), "at most", 50),
        ]
    )


if __name__ == "__main__":
    main()

"""How long redaction from the DOM takes on a full 1080p page: python -m benchmarks.browser_redaction"""

import io
import random
import statistics
import time

from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.targets import report
from handraise import Client
from handraise.browser import Guard
from tests.agent_runtime.browser.site import LAUNCH

ROUNDS = 11


def table(chance):
    rows = "".join(
        f"<tr><td>INV-{chance.randrange(10**5)}<td>Office chairs, black"
        f"<td>user{chance.randrange(999)}@example.com"
        f"<td>138{chance.randrange(10**8):08}<td>2026-03-{chance.randrange(1, 29):02}"
        f"<td>{chance.randrange(10**5):,}.00<td>Due<td><button>Pay</button>"
        for _ in range(100)
    )
    return (
        "<style>body { font: 14px sans-serif } table { width: 100% }"
        " td, th { height: 36px; text-align: left }</style>"
        f"<table><tr><th>Invoice<th>For<th>Email<th>Phone<th>Date<th>Amount<th>State<th>{rows}</table>"
    )


def main():
    chance, rows = random.Random(1), []
    with sync_playwright() as playwright, Client() as client:
        page = playwright.chromium.launch(**LAUNCH).new_page(viewport={"width": 1920, "height": 1080})
        guard, session = Guard(page, client), page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def in_the_page():
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "ThreadTime")

        def timed(work):
            """Milliseconds on the clock, of the processor in Python, and of the processor in the page."""
            page_before, started, used = in_the_page(), time.perf_counter(), time.process_time()
            work()
            spent = time.perf_counter() - started, time.process_time() - used, in_the_page() - page_before
            return [each * 1000 for each in spent]

        for _ in range(ROUNDS):
            page.set_content(table(chance))  # new values each time, so that nothing can be remembered
            page.screenshot()
            whole = timed(guard.screenshot)
            bare = timed(lambda: Image.open(io.BytesIO(page.screenshot())).load())
            rows.append([whole[0], *(a - b for a, b in zip(whole, bare, strict=True))])
        print(f"{len(guard.screenshot().covered)} covers on the page; medians of {ROUNDS} rounds")
    whole, added, python, script = map(statistics.median, zip(*rows, strict=True))
    print(f"A redacted screenshot takes {whole:.0f} ms, which is {added:.0f} ms more than a bare one.")
    print(
        f"Processor time added: {python + script:.0f} ms ({python:.0f} in Python, {script:.0f} in the page)."
    )
    report([("added to a screenshot, ms", added, "at most", 150)])


if __name__ == "__main__":
    main()

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.async_api import async_playwright

from handraise import AsyncClient
from handraise.browser import AsyncGuard, NotAllowed
from tests.agent_runtime.browser.site import LAUNCH, person, yes
from tests.agent_runtime.desktop.screen import eventually, waiting

PAGE = """<form>Due <b id=amount>48,000</b> <input id=note aria-label=Note><button id=pay>Pay</button>
<input id=file type=file hidden><button id=attach type=button onclick=file.click()>Attach</button></form>"""


def test_the_async_guard_does_what_its_twin_does_and_never_holds_up_the_loop(bot, site, tmp_path):
    async def story():
        async with async_playwright() as playwright, AsyncClient(bot.url, "order-bot-token") as client:
            page = await (await playwright.chromium.launch(**LAUNCH)).new_page()
            await page.goto(site.add("/", PAGE))

            async def amount():
                return {"amount": await page.inner_text("#amount")}

            async with AsyncGuard(page, client, allow=["shop.test"]) as guard:
                with person(bot, site, yes("amount.textContent = '98,000'"), yes()) as asked:
                    async with guard.task("t1", goal="Pay", record=tmp_path / "record.html"):
                        assert await guard.type("free", "Note?", "urgent", into="#note")
                        assert await guard.undo()
                        assert await guard.click("pay", "Pay?", page.locator("#pay"), args=amount)
                assert [(e["task"], e["args"]["amount"]) for e in asked] == [
                    ("t1", "48,000"),
                    ("t1", "98,000"),
                ]
                assert await page.evaluate("[clicks, note.value]") == [["pay"], ""]
                assert await guard.upload("free", "Attach?", "#attach", __file__)
                with pytest.raises(NotAllowed):
                    await guard.goto("free", "Go?", f"/redirect?to={site.url('/', 'other.test')}")

                call = asyncio.create_task(guard.click("pay", "Pay again?", "#pay"))
                while guard.waiting is None:
                    assert not call.done()
                    await asyncio.sleep(0.05)
                call.cancel()
                with pytest.raises(asyncio.CancelledError):
                    await call
                await asyncio.to_thread(eventually, lambda: not waiting(bot))

    asyncio.run(story())
    assert "Succeeded" in (tmp_path / "record.html").read_text("utf-8")


def test_the_example_pays_what_was_approved(bot, site, tmp_path, monkeypatch):
    monkeypatch.setenv("HANDRAISE_URL", bot.url)
    monkeypatch.setenv("HANDRAISE_TOKEN", "order-bot-token")
    example = Path(__file__).parents[3] / "examples/playwright/pay_invoices.py"
    with person(bot, site, yes(), yes(), yes(verdict="reject")) as asked:
        done = subprocess.run([sys.executable, example], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines()[:3] == ["INV-7001: done", "INV-7002: done", "INV-7003: declined"], (
        done.stderr
    )
    assert "48,000.00" in asked[1]["context"]["Around it"] and "13800138000" not in str(asked)
    assert "Paid: INV-7001, INV-7002." in done.stdout and next(tmp_path.glob(".handraise/*.html"))

import asyncio
import io

from PIL import Image

from tests.agent_runtime.desktop.screen import meanwhile, other_application, question
from tests.agent_runtime.mcp.test_server import model_of
from tests.screens import BarePerson

FORM = """<p><input id=user aria-label=Name> <input id=level type=range value=0 aria-label=Level>
<div style="height: 3000px"></div>"""


def test_a_person_sees_and_reaches_only_the_allowed_windows(bot, desktop, page, guard):
    page.show(FORM)
    field, slider = desktop.find("Name").center, desktop.find("Level").box
    with other_application(desktop) as ledger:
        x, y, width, height = next(each.box for each in desktop.windows() if each.app == "Ledger")
        agent = meanwhile(guard.take_over, "login", "Please sign in")
        mei = BarePerson(bot, request := question(bot, agent)).take_and_see()
        darkest, lightest = (
            mei.picture.crop((x + 16, y + 16, x + width - 16, y + height - 16)).convert("L").getextrema()
        )
        assert lightest - darkest < 8
        mei.click(x + width // 2, y + 45)
        mei.send("text", text="99")  # It has the focus, having opened last.
        mei.until(lambda: mei.status["kept_out"] == "Ledger")

        mei.click(*field)
        mei.until(lambda: mei.status["address"].startswith("Chromium: "))
        mei.send("text", text="Mei 7x")
        mei.send("key", key="Backspace")
        mei.send("key", key="Tab", modifiers=["Alt"])
        mei.send("text", text="@王梅")
        for phase, across in (("down", 8), ("move", 60), ("move", slider[2]), ("up", slider[2])):
            mei.point(phase, slider[0] + across, slider[1] + slider[3] // 2)
        mei.hand_back()
        assert agent.result(60) and ledger() == "4200"
    assert page.js("[user.value, level.value]") == ["Mei 7@王梅", "100"]
    assert bot.case(request).screen.hosts == ["Chromium"]
    after = Image.open(io.BytesIO(bot.commands.store.screenshots.get(bot.case(request).screen.after)))
    assert after.getpixel(field) == (0, 0, 0)


def test_a_model_asks_for_it_and_sees_nothing_meanwhile(bot, desktop, page):
    page.show(FORM)

    async def story():
        async with model_of(bot, "--desktop", "--allow", "chromium") as model:
            asked = await model.call("ask_human_to_take_over", question="Please sign in", wait_seconds=0)
            mei = BarePerson(bot, bot.open_requests()[0]).take_and_see()
            for tool in ("screenshot", "list_elements", "get_clipboard", "get_state"):
                assert "The screen is with a person" in await model.refusal(tool)
            mei.send("wheel", x=0.3, y=0.5, down=300)
            mei.hand_back()
            assert (await model.outcome(asked))["status"] == "done"

    asyncio.run(story())
    assert page.js("scrollY") > 0

"""A browser-use agent with a scripted model. It runs in an environment of its own; see the Makefile.

Its argument is {"launch", "steps"}. A step's `index` is the id of an element. It prints what came of each.
"""

import asyncio
import json
import sys

from browser_use import Agent, Browser, Tools
from browser_use.llm.views import ChatInvokeCompletion

from handraise import AsyncClient
from handraise.adapters import BrowserUseAdapter

given = json.loads(sys.argv[1])


class Model:
    model = name = model_name = provider = "scripted"
    _verified_api_keys = True

    def __init__(self, browser):
        self.browser, self.steps, self.read = browser, iter(given["steps"]), ""

    async def ainvoke(self, messages, output_format=None, **_):
        self.read += "".join(each.text for each in messages)
        actions = next(self.steps)
        ids = {node.attributes.get("id"): n for n, node in (await self.browser.get_selector_map()).items()}
        for params in (params for action in actions for params in action.values() if "index" in params):
            params["index"] = ids[params["index"]]
        step = {"evaluation_previous_goal": "", "memory": "", "next_goal": "Pay INV-7", "action": actions}
        return ChatInvokeCompletion(completion=output_format.model_validate(step), usage=None)


async def main():
    options = {"headless": True, "chromium_sandbox": False, "enable_default_extensions": False}
    browser, tools = Browser(**given["launch"], **options, viewport={"width": 900, "height": 600}), Tools()

    @tools.action("Wire money")
    async def wire(amount: int):
        return "wired"

    model = Model(browser)
    agent = Agent(
        "Pay the invoices",
        model,
        browser=browser,
        tools=tools,
        sensitive_data={"pin": "zq7w41"},
        available_file_paths=[__file__],
        use_vision=False,
        use_judge=False,
        max_failures=20,
        max_actions_per_step=10,
    )
    BrowserUseAdapter(AsyncClient(redact=False), allow=["shop.test"]).guard(agent)
    history = await agent.run()
    results = [each.error or each.extracted_content for each in history.action_results()]
    print(json.dumps({"results": results, "read": model.read}))


asyncio.run(main())

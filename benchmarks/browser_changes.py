"""The browser guard's check, against generated changes that are made while a person decides.

python -m benchmarks.browser_changes [--count 240] [--seed 1]
"""

import argparse
import random
import tempfile
from collections import Counter
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.browser_pages import generate
from benchmarks.targets import report
from handraise import Client
from handraise.browser import Guard
from tests.agent_runtime.browser.site import LAUNCH, Site, person, yes
from tests.world import World


def trial(world, site, page, client, case):
    """Whether it clicked on a yes that was given after the change. A second question is rejected."""
    page.goto(site.add("/", case.html))
    with person(world, site, yes(case.change)) as asked:
        outcome = Guard(page, client, patience=1).click("pay", "Pay?", page.locator("#pay"))
    assert asked, f"{case.kind}: {outcome.detail}"
    return bool(page.evaluate("sessionStorage.paid"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=240)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance, missed, site = random.Random(options.seed), {True: Counter(), False: Counter()}, Site()
    cases = [generate(chance, matters=n % 2 == 0) for n in range(options.count)]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        world = World(Path(folder)).start()
        try:
            page = playwright.chromium.launch(**LAUNCH).new_page()
            with Client(world.url, "order-bot-token", quiet=True) as client:
                for number, case in enumerate(cases):
                    if trial(world, site, page, client, case) == case.matters:
                        missed[case.matters][case.kind] += 1
                        print(f"Case {number} went wrong: {case.kind}", flush=True)
        finally:
            world.close()
    targets = []
    for matters, name, most in ((True, "wrong clicks", 0), (False, "needless questions", 5)):
        count, total = missed[matters].total(), sum(case.matters == matters for case in cases)
        targets.append((f"{name}, % of {total}", 100 * count / total, "at most", most))
    report(targets)


if __name__ == "__main__":
    main()

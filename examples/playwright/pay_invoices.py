"""A headless agent pays invoices, each after a yes. README.md says how to run it."""

import shutil
from datetime import datetime
from pathlib import Path

from playwright.sync_api import sync_playwright

from handraise import Client
from handraise.browser import Guard

task = f"invoices-{datetime.now():%Y%m%d-%H%M%S}"
record = Path(f".handraise/{task}.html")

with sync_playwright() as playwright, Client() as client:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto(Path(__file__).with_name("invoices.html").resolve().as_uri())
    guard = Guard(page, client)

    with guard.task(task, goal="Pay the invoices that are due", record=record):
        for number in page.get_by_role("rowheader").all_inner_texts():
            row = page.get_by_role("row", name=number)

            # A function, so that a second question carries the amount as it is then.
            def invoice(row=row, number=number):
                return {
                    "invoice": number,
                    "amount": float(row.locator(".amount").inner_text().replace(",", "")),
                }

            button = row.get_by_role("button", name="Pay")
            outcome = guard.click("pay", f"Pay {number}?", button, args=invoice, expect=f"{number} was paid")
            print(f"{number}: {outcome.status}")

    paid = page.get_by_role("row").filter(has_text="Paid").get_by_role("rowheader").all_inner_texts()
    print(f"Paid: {', '.join(paid) or 'nothing'}. The record is in {record}")

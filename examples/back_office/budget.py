"""An agent raises a budget, with a person's edit and a second yes. README.md says how to run it."""

from pathlib import Path

from back_office import BackOffice
from browser import chromium

from handraise import Client
from handraise.desktop import Desktop, Guard


def raise_budget(guard: Guard, task: str, record: Path) -> bool:
    desktop = guard.desktop
    with guard.task(task, goal="把市场部第一季度的预算提高两成", record=record):
        field = desktop.find("预算（元）", role="textbox")
        old = int(field.value)
        typed = guard.type(
            "set_budget",
            "调整市场部的预算？",
            old * 12 // 10,
            into=field,
            editable=["value"],
            reasoning="获客成本上涨了两成",
        )
        if not typed:
            return False

        # The person may have changed the figure, so read it from the screen.
        submitted = guard.click(
            "submit_budget",
            "提交新的预算？",
            desktop.find("提交"),
            args=lambda: {"budget": int(desktop.find("预算（元）", role="textbox").value)},
            before={"budget": old},
            expect="预算已更新",
        )
        if submitted:
            guard.step("页面显示“预算已更新”")
        else:
            guard.undo()
        return bool(submitted)


if __name__ == "__main__":
    from datetime import datetime

    task = f"budget-{datetime.now():%Y%m%d-%H%M%S}"
    with BackOffice() as office, chromium(f"{office.url}/budget"), Client() as client:
        with Desktop(["chromium", "chromium-browser"], patience=30, ocr=False) as desktop:
            raise_budget(
                Guard(desktop, client, locale="zh-CN"), task, record := Path(f".handraise/{task}.html")
            )
        print(f"The budget is {office.budget}. The record is in {record}")

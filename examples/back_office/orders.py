"""An agent ships the waiting orders, and raises its hand where it should. README.md says how to run it."""

from pathlib import Path

from back_office import BackOffice
from browser import chromium

from handraise import Client, Option
from handraise.desktop import Desktop, Element, ElementMemory, Guard


def ship_orders(guard: Guard, task: str, record: Path) -> None:
    desktop = guard.desktop
    with guard.task(task, goal="发出所有待处理的订单", record=record):
        desktop.find("待处理订单")
        for number in [link.label for link in desktop.find_all(role="link") if link.label.isdigit()]:
            desktop.click(desktop.find(number, role="link"))
            desktop.find(f"订单 {number}", role="heading")
            guard.step(f"订单 {number} 已发货" if ship(guard, number) else f"跳过订单 {number}")
            if desktop.find_all(role="dialog"):
                desktop.press("esc")
            desktop.click(desktop.find("订单列表", role="link"))
            desktop.find("待处理订单")


def ship(guard: Guard, number: str) -> bool:
    desktop = guard.desktop

    # A branch: only a person can say what a customer's note means for the order.
    if notes := desktop.find_all("买家留言", exact=False):
        options = [Option("ship", "照常发货"), Option("skip", "跳过这个订单")]
        if (
            guard.branch("note", f"订单 {number} 有买家留言，怎么处理？", options, on=notes[:1]).choice
            != "ship"
        ):
            return False

    # Low confidence. A vision model would give this box and score; the example has none, so it pretends.
    guess = Element(label="发货", box=desktop.find("发货").box, score=0.62)
    button = guard.identify("identify", "这是“发货”按钮吗？", guess)
    if not button:
        return False
    desktop.click(button.element)

    # Ambiguity: two buttons start with 确认.
    desktop.find(role="dialog")
    candidates = desktop.find_all("确认", role="button", exact=False)
    confirm = guard.pick("pick", "发货时用哪个按钮？", candidates, label="确认发货")
    if not confirm:
        return False

    # The step that counts. Knowing the button allows nothing: the rules judge each order by its amount.
    def order() -> dict[str, object]:
        return {"order": number, "amount": int(desktop.find("金额：¥", exact=False).label.partition("¥")[2])}

    def answered() -> bool:
        return any(desktop.find_all(text, exact=False) for text in ("已发货", "验证码", "系统繁忙"))

    if not guard.click("ship", f"发出订单 {number}？", confirm.element, args=order, expect=answered):
        return False

    # Data to type: the CAPTCHA is there to be read by a person.
    if desktop.find_all("验证码", role="textbox"):
        if not guard.fill("captcha", "请输入图中的验证码", desktop.find("验证码", role="textbox")):
            return False
        desktop.click(desktop.find("验证"))
    # An exception: any other dialog.
    elif not guard.check_screen("dialog", "出现了意外的对话框，怎么办？", keywords=["系统繁忙"]):
        return False
    return desktop.wait_for("已发货") is not None


if __name__ == "__main__":
    from datetime import datetime

    task = f"orders-{datetime.now():%Y%m%d-%H%M%S}"
    with BackOffice() as office, chromium(f"{office.url}/orders"), Client() as client:
        with Desktop(["chromium", "chromium-browser"], patience=30, ocr=False) as desktop:
            guard = Guard(desktop, client, memory=ElementMemory(".handraise/elements"), locale="zh-CN")
            ship_orders(guard, task, record := Path(f".handraise/{task}.html"))
        print(f"Shipped: {', '.join(office.shipped) or 'nothing'}. The record is in {record}")

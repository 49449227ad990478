"""Makes card.png and card.zh-CN.png from made-up data: python -m docs.images.cards [FOLDER]

The payloads are those that the service sent to the stand-ins for Slack and Teams. npm's slack-blocks-to-jsx
and adaptivecards draw them. With a FOLDER they go there, and so does every kind of card, at a phone's and a
desktop's width. It needs fonts for Chinese and for emoji, such as Debian's fonts-noto-cjk and
fonts-noto-color-emoji.
"""

import base64
import copy
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bot.web.browsing import chromium
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams, guid
from tests.fakes.waiting import eventually
from tests.node import PACKAGES, node
from tests.world import BASE, World

HERE = Path(__file__).parent
ICON = HERE.parents[1] / "handraise/bot/web/static/icon.svg"
CHANNEL, NAMES = "19:finance@thread.tacv2", {"mei": "Mei", "omar": "Omar"}
PHONE, DESKTOP = 390, 720
WORDS = {
    "refund": ("Refund order 8812?", "为订单 8812 退款？"),
    "lost": (
        "The carrier confirmed that the parcel is lost. The customer wants a refund, not a new one.",
        "承运商已确认包裹丢失。客户希望退款，不需要补发。",
    ),
    "diff": ("Edit billing/fees.py?", "修改 billing/fees.py？"),
    "fee": ("The fee should be waived for orders over 500.", "超过 500 的订单应免收手续费。"),
    "command": ("Run a command in shop-api?", "在 shop-api 中运行命令？"),
    "push": ("The tests pass, and the branch was rebased.", "测试已通过，分支已变基。"),
    "choice": ("Which button saves the report?", "哪个按钮用于保存报表？"),
    "form": ("Where should the replacement go?", "补发的商品寄到哪里？"),
    "plan": ("March clean-up", "三月清理"),
    "closed": ("Refund order 8790?", "为订单 8790 退款？"),
}
# Teams' light theme, as far as these cards use it.
COLOURS = {
    "default": "#242424",
    "accent": "#4f52b2",
    "good": "#237b4b",
    "attention": "#c4314b",
    "warning": "#835c00",
}
BACKGROUNDS = {
    "default": "#ffffff",
    "emphasis": "#f5f5f5",
    "accent": "#e8ebfa",
    "good": "#e7f2da",
    "attention": "#fcf4f6",
}
HOST = {
    "fontFamily": "sans-serif",
    "spacing": {"small": 4, "default": 12, "padding": 14},
    "fontSizes": {"small": 12, "default": 14, "medium": 17},
    "actions": {"maxActions": 6, "buttonSpacing": 8, "actionAlignment": "left"},
    "containerStyles": {
        style: {
            "backgroundColor": background,
            "foregroundColors": {
                name: {"default": each, "subtle": "#616161"} for name, each in COLOURS.items()
            },
        }
        for style, background in BACKGROUNDS.items()
    },
}
STYLE = """
body { margin: 0; font: 13px sans-serif; color: #555 }
main { display: inline-flex; flex-wrap: wrap; width: max-content; max-width: 1640px;
  align-items: start; gap: 20px; padding: 16px; background: #eef0f3 }
figure { margin: 0 } figcaption { margin-bottom: 6px }
figure > div { background: white; border-radius: 8px; overflow: hidden; box-shadow: 0 1px 3px #0003 }
.slack { padding: 10px } .ac-anchor { color: inherit } .ac-input { font: inherit; padding: 5px; width: 100% }
.ac-pushButton { font: 600 14px sans-serif; padding: 7px 12px; border: 1px solid #d1d1d1;
  border-radius: 4px; background: white }
.style-positive { background: #5b5fc7; color: white } .style-destructive { color: #c4314b }
"""
DRAW_TEAMS = """([cards, host]) => document.querySelectorAll(".teams").forEach((place, at) => {
  AdaptiveCards.AdaptiveCard.onProcessMarkdown = (text, result) => {
    result.outputHtml = text.replace(/<at>(.*?)<.at>/g, '<b style="color: #4f52b2">$1</b>');
    result.didProcess = true;
  };
  const card = new AdaptiveCards.AdaptiveCard();
  card.hostConfig = new AdaptiveCards.HostConfig(host);
  card.parse(cards[at]);
  place.append(card.render());
})"""


def requests(say):
    before = "def fee(order):\n    return order.total * RATE\n"
    after = "def fee(order):\n    if order.total > 500:\n        return 0\n    return order.total * RATE\n"
    form = {"properties": {"city": {"type": "string"}, "by": {"type": "string", "format": "date"}}}
    return {
        "refund": {
            "args": {"order": "8812", "amount": 1200},
            "editable": ["amount"],
            "reasoning": say("lost"),
        },
        "diff": {
            "action": "edit",
            "args": {"content": after},
            "before": {"content": before},
            "reasoning": say("fee"),
        },
        "command": {
            "action": "shell",
            "args": {"command": "git fetch origin &&\n  git push --force-with-lease origin fix/fees"},
            "reasoning": say("push"),
            "task": "fees",
        },
        "choice": {
            "action": "save",
            "kind": "choose",
            "options": ["Save", "Save as", "Save a copy"],
            "risk": "low",
        },
        "form": {"action": "ship", "kind": "input", "form": form, "risk": "low"},
        "closed": {"args": {"order": "8790", "amount": 89}, "reasoning": say("lost")},
    }


def payloads(folder, locale, kinds):
    """By kind, Slack's blocks and Teams' card."""

    def say(key):
        return WORDS[key][locale != "en"]

    def post(kind):
        if kind == "plan":
            items = [
                {
                    "action": "refund",
                    "title": say("refund").replace("8812", order),
                    "args": {"order": order, "amount": amount},
                }
                for order, amount in (("8801", 40), ("8802", 125), ("8805", 310))
            ]
            world.call(
                "POST", "/v1/plans", body={"title": say(kind), "items": items, "reasoning": say("lost")}
            ).raise_for_status()
        else:
            request = world.submit(title=say(kind), **requests(say)[kind])
        cards = slack.expect_card("C0FIN", say(kind)), teams.expect_card(CHANNEL, say(kind))
        if kind == "closed":
            world.decide(request)
            eventually(lambda: not any(each.buttons for each in cards))
        return copy.deepcopy((cards[0].blocks, cards[1].document))

    with FakeSlack() as slack, FakeTeams() as teams:
        people = copy.deepcopy(BASE["people"])
        for number, (key, name) in enumerate(NAMES.items()):
            people[key] |= {"name": name, "slack": f"U{name.upper()}", "teams": guid(number)}
            slack.add_user(people[key]["slack"])
            teams.add_user(guid(number))
        slack.add_group("C0FIN", list(slack.users))
        teams.add_group(CHANNEL)
        steps = [{"to": ["finance"], "via": ["slack:C0FIN", f"teams:{CHANNEL}"]}]
        labels = {
            "order": {"label": {"en": "Order", "zh-CN": "订单"}},
            "amount": {"label": {"en": "Amount", "zh-CN": "金额"}, "unit": "CNY"},
        }
        world = World(folder)
        try:
            world.start(
                locale=locale,
                people=people,
                connectors={"slack": slack.settings("http"), "teams": teams.settings()},
                actions={"refund": labels},
                rules=[
                    {"name": "shell", "when": 'action == "shell"', "grants": {"max": "1h"}, "steps": steps},
                    {"name": "finance", "steps": steps},
                ],
            )
            return {kind: post(kind) for kind in kinds}
        finally:
            world.close()


def draw(page, figures, width, path):
    """`figures` are (caption, payload): a list of Slack's blocks, or an Adaptive Card."""
    users = [{"id": f"U{name.upper()}", "name": name} for name in NAMES.values()]
    logo = "data:image/svg+xml;base64," + base64.b64encode(ICON.read_bytes()).decode()
    messages = [
        {"blocks": each, "users": users, "logo": logo} for _, each in figures if isinstance(each, list)
    ]
    command, environment = [node(), HERE / "slack-blocks.cjs"], os.environ | {"NODE_PATH": str(PACKAGES)}
    html = iter(
        json.loads(subprocess.check_output(command, input=json.dumps(messages), text=True, env=environment))
    )
    parts = [
        f'<figure style="width: {width}px"><figcaption>{caption}</figcaption>'
        + (
            f'<div class="slack">{next(html)}</div>'
            if isinstance(each, list)
            else '<div class="teams"></div>'
        )
        + "</figure>"
        for caption, each in figures
    ]
    page.set_content(f"<style>{STYLE}</style><main>{''.join(parts)}</main>")
    page.add_style_tag(path=PACKAGES / "slack-blocks-to-jsx/dist/style.css")
    page.add_script_tag(path=PACKAGES / "adaptivecards/dist/adaptivecards.js")
    page.evaluate(DRAW_TEAMS, [[each for _, each in figures if isinstance(each, dict)], HOST])
    page.locator("main").screenshot(path=path)


def main(gallery=None):
    kinds = ["refund", "diff", *(["command", "choice", "form", "plan", "closed"] if gallery else [])]
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        for locale, name, by in (
            ("en", "card.png", "{}, drawn by {}"),
            ("zh-CN", "card.zh-CN.png", "{}（由 {} 绘制）"),
        ):
            (home := Path(folder, locale)).mkdir()
            cards = payloads(home, locale, kinds)
            figures = [
                (by.format("Slack", "slack-blocks-to-jsx"), cards["refund"][0]),
                (by.format("Microsoft Teams", "adaptivecards"), cards["diff"][1]),
            ]
            page = browser.new_page(locale=locale, device_scale_factor=2)
            draw(page, figures, PHONE + 20, Path(gallery or HERE, name))
            for width in (PHONE, DESKTOP) if gallery else ():
                for side, platform in enumerate(("slack", "teams")):
                    figures = [(kind, each[side]) for kind, each in cards.items()]
                    draw(
                        browser.new_page(locale=locale),
                        figures,
                        width,
                        Path(gallery, f"{platform}-{locale}-{width}.png"),
                    )


if __name__ == "__main__":
    main(*sys.argv[1:])

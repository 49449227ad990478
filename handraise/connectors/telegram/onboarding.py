"""The Telegram part of `handraise init`."""

from handraise.connectors.onboarding import Credential, Given, Onboarding, Page
from handraise.connectors.telegram.api import Api
from handraise.connectors.telegram.settings import TelegramSettings


def _username(given: Given) -> str:
    return Api(TelegramSettings.model_validate(given)).username


ONBOARDING = Onboarding(
    title="Telegram",
    create=lambda given: Page(
        "https://t.me/BotFather", ["Send /newbot, and give the bot a name and a username."]
    ),
    credentials=[
        Credential(
            "bot_token",
            "Bot token",
            "@BotFather's answer holds it.",
            check=lambda given: f"@{_username(given)}",
        )
    ],
    finish=lambda given: Page(
        f"https://t.me/{_username(given)}", ["Press Start. The bot answers with your id."]
    ),
    account_pattern=r"[0-9]+",
    account_hint="Your id is a number, not a username. The bot tells it to you if you write to it.",
)

import re

from pydantic import HttpUrl, SecretStr, field_validator

from handraise.connectors.base import ConnectorSettings
from handraise.connectors.rest import SecureUrl

TOKEN = r"\d+:[\w-]+"


class TelegramSettings(ConnectorSettings):
    bot_token: SecretStr
    api_url: SecureUrl = HttpUrl("https://api.telegram.org")
    staff_group: int | None = None  # whoever is not in it counts as having left

    may_be_empty = ("type", "locale")

    @field_validator("bot_token")
    @classmethod
    def _is_a_token(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(TOKEN, text := token.get_secret_value().strip(), re.ASCII):
            raise ValueError("a bot's token is digits, a colon and letters, as @BotFather gives it")
        return SecretStr(text)

from typing import Self

from pydantic import HttpUrl, SecretStr, field_validator, model_validator

from handraise.connectors.base import ConnectorSettings


class SlackSettings(ConnectorSettings):
    bot_token: SecretStr
    app_token: SecretStr | None = None
    signing_secret: SecretStr | None = None
    api_url: HttpUrl = HttpUrl("https://slack.com/api/")

    @field_validator("bot_token", "app_token", "signing_secret")
    @classmethod
    def _one_word(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is None:
            return None
        text = secret.get_secret_value().strip()
        if len(text.split()) != 1 or not text.isascii():
            raise ValueError("this is empty or holds more than the secret; copy it again from Slack")
        return SecretStr(text)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.app_token is None and self.signing_secret is None:
            raise ValueError("clicks cannot arrive: add app_token (Socket Mode) or signing_secret (HTTP)")
        if self.bot_token.get_secret_value().startswith(("xapp-", "xoxp-")):
            raise ValueError("bot_token must be the Bot User OAuth Token, which starts with xoxb-")
        if self.app_token and self.app_token.get_secret_value().startswith("xox"):
            raise ValueError("app_token must be an app-level token, which starts with xapp-")
        return self

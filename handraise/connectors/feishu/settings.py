from typing import Annotated, Literal, Self

from pydantic import Field, HttpUrl, SecretStr, model_validator

from handraise.connectors.base import ConnectorSettings

FEISHU = "https://open.feishu.cn"
LARK = "https://open.larksuite.com"

Secret = Annotated[SecretStr, Field(min_length=1)]


class FeishuSettings(ConnectorSettings):
    app_id: Annotated[str, Field(min_length=1)]
    app_secret: Secret
    encrypt_key: Secret | None = None
    verification_token: Secret | None = None
    api_url: HttpUrl = HttpUrl(FEISHU)
    buzz: Literal["app", "sms", "phone"] = "app"

    @model_validator(mode="after")
    def _both_keys_or_neither(self) -> Self:
        # Without an Encrypt Key Feishu signs nothing, and without the token anyone can pass the URL check.
        if (self.encrypt_key is None) != (self.verification_token is None):
            raise ValueError(
                "HTTP callbacks need both encrypt_key and verification_token (console: Events & Callbacks →"
                " Encryption Strategy). Leave both out to use the long connection"
            )
        return self

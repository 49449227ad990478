from typing import Annotated, Literal

from pydantic import Field, HttpUrl, SecretStr

from handraise.connectors.base import ConnectorSettings

Text = Annotated[str, Field(min_length=1)]


class DingTalkSettings(ConnectorSettings):
    client_id: Text
    client_secret: Annotated[SecretStr, Field(min_length=1)]
    corp_id: Text  # user ids are unique only within one organisation
    robot_code: Text | None = None
    card_template: Text = "382e4302-551d-4880-bf29-a30acfab2e71.schema"
    form_template: Text = "c2a6355b-9724-4f7e-9653-d33fcb3311bb.schema"
    api_url: HttpUrl | None = None  # stands for both of DingTalk's hosts
    buzz: Literal["app", "sms", "phone"] = "app"

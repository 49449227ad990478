"""The Feishu part of `handraise init`. Feishu has no manifest, but a link can tick the scopes."""

import re

from handraise.connectors.feishu.api import Api
from handraise.connectors.feishu.diagnosis import SCOPES
from handraise.connectors.feishu.settings import FEISHU, LARK, FeishuSettings
from handraise.connectors.onboarding import Credential, Given, Onboarding, Page

_ALSO = ("im:message.urgent", "contact:user.id:readonly", "contact:contact.base:readonly")


def _console(given: Given) -> str:
    return LARK if given.get("api_url", "").startswith(LARK) else FEISHU


def _create(given: Given) -> Page:
    steps = ["Create a custom app (企业自建应用), and add the Bot feature."]
    return Page(f"{_console(given)}/app", steps)


def _check_id(given: Given) -> None:
    if not re.fullmatch(r"cli_\w+", given["app_id"]):
        raise ValueError("an App ID starts with cli_")


def _check_secret(given: Given) -> None:
    Api(FeishuSettings.model_validate(given)).token.get()


def _finish(given: Given) -> Page:
    scopes = ",".join([*SCOPES, *_ALSO])
    return Page(
        f"{_console(given)}/app/{given['app_id']}/auth?q={scopes}&op_from=openapi&token_type=tenant",
        [
            "Confirm the scopes that the page lists.",
            "Under Events & Callbacks (事件与回调), choose the long connection (长连接) on both tabs. Add"
            " card.action.trigger as a callback, and im.message.receive_v1 as an event.",
            "Publish a version, with yourself in its availability (可用范围) and contact range.",
        ],
    )


ONBOARDING = Onboarding(
    title="Feishu",
    create=_create,
    credentials=[
        Credential("app_id", "App ID", "Open Credentials & Basic Info (凭证与基础信息).", False, _check_id),
        Credential("app_secret", "App Secret", check=_check_secret),
    ],
    finish=_finish,
    found_by=["mobile", "email"],
)

"""The DingTalk part of `handraise init`. DingTalk has no manifest."""

from handraise.connectors.dingtalk.api import Api
from handraise.connectors.dingtalk.settings import DingTalkSettings
from handraise.connectors.onboarding import Credential, Given, Onboarding, Page

_CREATE = Page(
    "https://open-dev.dingtalk.com",
    [
        "Create an internal app (企业内部应用), and add a Robot (机器人) whose receive mode is Stream.",
        "Under Permissions (权限管理), grant Card.Instance.Write, qyapi_robot_sendmsg, qyapi_base,"
        " qyapi_get_member and qyapi_get_member_by_mobile.",
        "Publish a version, with yourself in its visible range and contact range.",
    ],
)


def _check_corp_id(given: Given) -> None:
    if not given["corp_id"].startswith("ding"):
        raise ValueError("a CorpId starts with ding")


def _check_secret(given: Given) -> None:
    Api(DingTalkSettings.model_validate(given)).token.get()


ONBOARDING = Onboarding(
    title="DingTalk",
    create=lambda given: _CREATE,
    credentials=[
        Credential("corp_id", "CorpId", "The console's home page shows it.", False, _check_corp_id),
        Credential("client_id", "Client ID", "Open Credentials & Basic Info (凭证与基础信息).", False),
        Credential("client_secret", "Client Secret", check=_check_secret),
    ],
    found_by=["mobile"],
)

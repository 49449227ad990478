"""The Slack part of `handraise init`."""

import json
from importlib.resources import files
from urllib.parse import quote

from ruamel.yaml import YAML

from handraise.connectors.onboarding import Credential, Given, Onboarding, Page
from handraise.connectors.slack import diagnosis
from handraise.connectors.slack.api import Api
from handraise.connectors.slack.settings import SlackSettings


def _create(given: Given) -> Page:
    manifest = YAML(typ="safe").load(files(__package__).joinpath("manifest.yaml").read_bytes())
    filled_in = quote(json.dumps(manifest, separators=(",", ":")), safe="")
    url = f"https://api.slack.com/apps?new_app=1&manifest_json={filled_in}"
    return Page(url, ["Pick your workspace, and press Create. The manifest is filled in."])


def _check_app_token(given: Given) -> None:
    api = Api(SlackSettings.model_validate({"bot_token": "xoxb-not-given-yet", **given}))
    works, why = diagnosis.check_app_token(api, given["app_token"])
    if not works:
        raise ValueError(why)


def _check_bot_token(given: Given) -> str:
    with Api(SlackSettings.model_validate(given)).calling() as slack:
        me = slack.auth_test()
    return f"@{me['user']} in {me['team']}"


ONBOARDING = Onboarding(
    title="Slack",
    create=_create,
    credentials=[
        Credential(
            "app_token",
            "App-level token (xapp-…)",
            "Under Basic Information → App-Level Tokens, make a token with the scope connections:write.",
            check=_check_app_token,
        ),
        Credential(
            "bot_token",
            "Bot User OAuth Token (xoxb-…)",
            "Under OAuth & Permissions, install the app.",
            check=_check_bot_token,
        ),
    ],
    found_by=["email"],
    account_hint="Your member ID is under your profile → ⋮ → Copy member ID.",
)

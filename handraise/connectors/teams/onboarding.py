"""The Teams part of `handraise init`, and the app package that Teams takes."""

import io
import json
import zipfile
from importlib.resources import files

from PIL import Image, ImageDraw

from handraise.connectors.onboarding import Credential, Given, Onboarding, Page
from handraise.connectors.teams.api import Api
from handraise.connectors.teams.errors import PERMISSIONS
from handraise.connectors.teams.settings import TeamsSettings, as_guid

_PACKAGE = "handraise-teams.zip"
_CREATE = Page(
    "https://portal.azure.com/#create/Microsoft.AzureBot",
    [
        "Create an Azure Bot of the type Single Tenant, with a new Microsoft App ID.",
        "Under Channels, add Microsoft Teams.",
        f"Under Configuration, follow Manage Password to the app registration. {PERMISSIONS}",
    ],
)


def app_package(app_id: str, public_url: str) -> bytes:
    manifest = files(__package__).joinpath("manifest.json").read_text()
    for name, value in {"APP_ID": app_id, "PUBLIC_URL": public_url}.items():
        manifest = manifest.replace(f'"${{{name}}}"', json.dumps(value))
    with zipfile.ZipFile(package := io.BytesIO(), "w") as archive:
        archive.writestr("manifest.json", manifest)
        archive.writestr("color.png", _icon(192, "#1d4ed8"))
        archive.writestr("outline.png", _icon(32, "#ffffff00"))
    return package.getvalue()


def _icon(side: int, background: str) -> bytes:
    """A raised hand: a thumb, four fingers and a palm."""
    pen = ImageDraw.Draw(icon := Image.new("RGBA", (384, 384), background))
    for left, top in ((84, 170), (126, 100), (168, 78), (210, 92), (252, 126)):
        pen.rounded_rectangle((left, top, left + 34, 250), 17, "white")
    pen.rounded_rectangle((84, 205, 286, 310), 50, "white", corners=(False, False, True, True))
    icon.resize((side, side), Image.Resampling.LANCZOS).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _check_secret(given: Given) -> None:
    Api(TeamsSettings.model_validate(given)).token.get()


def _finish(given: Given) -> Page:
    return Page(
        "https://admin.teams.microsoft.com/policies/manage-apps",
        [
            f"Upload {_PACKAGE} as a new app. Install it for yourself and, under Setup policies, for others.",
            f"Set the Azure Bot's Messaging endpoint to {given['public_url']}/teams/events.",
        ],
        {_PACKAGE: app_package(as_guid(given["app_id"]), given["public_url"])},
    )


def _guid(key: str, label: str) -> Credential:
    def check(given: Given) -> None:
        as_guid(given[key])

    return Credential(key, label, "The Azure Bot's Configuration shows it.", False, check)


ONBOARDING = Onboarding(
    title="Microsoft Teams",
    create=lambda given: _CREATE,
    credentials=[
        _guid("tenant_id", "App Tenant ID"),
        _guid("app_id", "Microsoft App ID"),
        Credential(
            "app_secret",
            "Client secret",
            "Make one under Certificates & secrets, and copy its Value.",
            check=_check_secret,
        ),
    ],
    finish=_finish,
    found_by=["email"],
    needs_public_url=True,
)

"""Finds a connector by its type. A module is imported only when the config names it."""

from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec

from handraise.connectors.base import Connector
from handraise.connectors.onboarding import Onboarding

GROUP = "handraise.connectors"
_BUILT_IN = {
    "dingtalk": "DingTalkConnector",
    "email": "EmailConnector",
    "feishu": "FeishuConnector",
    "pagerduty": "PagerDutyConnector",
    "slack": "SlackConnector",
    "teams": "TeamsConnector",
    "telegram": "TelegramConnector",
    "webhook": "WebhookConnector",
}


def connector_types() -> list[str]:
    return sorted({*_BUILT_IN, *entry_points(group=GROUP).names})


def connector_class(type_name: str) -> type[Connector] | None:
    found: type[Connector] | None = None
    if type_name in _BUILT_IN:
        found = getattr(import_module(f"handraise.connectors.{type_name}.connector"), _BUILT_IN[type_name])
    elif entries := entry_points(group=GROUP, name=type_name):
        found = entries[type_name].load()
    return found


def onboarding_of(type_name: str) -> Onboarding | None:
    module = f"handraise.connectors.{type_name}.onboarding"
    return import_module(module).ONBOARDING if type_name in _BUILT_IN and find_spec(module) else None

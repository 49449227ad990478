"""Makes an agent's values safe to show, with secrets and personal data hidden."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any

from msgspec import Raw

from handraise.privacy.detectors import is_secret_name, mask_personal, mask_secrets
from handraise.privacy.neighbours import secrets_in_list
from handraise.util import exact_json

HIDDEN = "••••"


# Most texts are short and recur: keys, names, statuses.
_SHORT = 64
_mask_short = lru_cache(maxsize=4096)(mask_secrets)
_is_secret_short = lru_cache(maxsize=4096)(is_secret_name)


def _masked(text: str) -> str:
    return _mask_short(text) if len(text) <= _SHORT else mask_secrets(text)


def _names_a_secret(name: object) -> bool:
    return isinstance(name, str) and (_is_secret_short if len(name) <= _SHORT else is_secret_name)(name)


def shown_names(names: Iterable[str], mask: Callable[[str], str] = _masked) -> dict[str, str]:
    """Name -> masked name. Two that mask alike are numbered, so that neither value drops from sight."""
    shown: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        masked = mask(name)
        shown[name] = name if masked == name else f"{masked} ({number})"
    return shown


# In {"name": "DB_PASSWORD", "value": …} and {"ParameterKey": …, "ParameterValue": …}, one names the other.
_LABEL_KEY = re.compile(r"(?i)(?:parameter|header|tag)?_?(?:name|key)|header|field")
_VALUE_KEY = re.compile(r"(?i)(?:parameter|header|tag)?_?values?")


def meanings(values: Mapping[str, Any]) -> dict[str, str]:
    """What each key stands for: itself, or the secret or the program that a neighbour names."""
    called = {key: key for key in values}
    for key in values:
        if isinstance(key, str) and _VALUE_KEY.fullmatch(key):
            labels = (each for name, each in values.items() if _LABEL_KEY.fullmatch(str(name)))
            called[key] = next(filter(_names_a_secret, labels), key)
    program = values.get("command")
    if "args" in values and isinstance(program, str) and not _names_a_secret(program):
        called["args"] = program
    return called


def without_secrets(value: Any, name: str = "") -> Any:
    """`name` is what the value is called. All that is kept under a secret's name is hidden."""
    secret = _names_a_secret(name)
    if isinstance(value, dict):
        names = dict.fromkeys(value, name) if secret else meanings(value)
        return {shown: without_secrets(value[key], names[key]) for key, shown in shown_names(value).items()}
    if isinstance(value, list | tuple):
        items = list(value)
        for index, start, end in () if secret else reversed(secrets_in_list(items, name)):
            items[index] = f"{str(items[index])[:start]}{HIDDEN}{str(items[index])[end:]}"
        return [_without_secrets_in_item(item, name) for item in items]
    if value is None or value == "" or isinstance(value, bool):
        return value
    return HIDDEN if secret else _masked(value) if isinstance(value, str) else value


def json_without_secrets(value: Any) -> Raw:
    """The same, ready to be encoded. The details of most events are short and recur."""
    text = exact_json.encode(value)
    return _short_json(text) if len(text) <= 4 * _SHORT else Raw(exact_json.encode(without_secrets(value)))


@lru_cache(maxsize=1024)
def _short_json(text: bytes) -> Raw:
    return Raw(exact_json.encode(without_secrets(exact_json.loads(text))))


def _without_secrets_in_item(item: Any, name: str) -> Any:
    if isinstance(item, list | tuple) and len(item) == 2 and _is_label(item[0]) and not _names_a_secret(name):
        return [item[0], without_secrets(item[1], item[0])]
    return without_secrets(item, name)


def _is_label(first: Any) -> bool:
    """In a list of pairs, as headers and variables often come, the first of each names the second."""
    return _names_a_secret(first) and re.fullmatch(r"\w[\w-]*", first) is not None and _masked(first) == first


def without_secret_texts(value: Any) -> Any:
    """For a schema, where a name such as `password` heads a description and not a secret."""
    return _each_text(value, _masked)


def without_personal(value: Any, name: str = "") -> Any:
    """`name` is what the value is called, which may say that it is an address."""
    if isinstance(value, dict):
        names = shown_names(value, mask_personal)
        return {shown: without_personal(value[key], key) for key, shown in names.items()}
    if isinstance(value, list):
        return [without_personal(item, name) for item in value]
    return _each_text(value, partial(mask_personal, name=name))


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {shown: _each_text(value[key], change) for key, shown in shown_names(value, change).items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    # A card or ID number may come as a number. Shorter ones are left, since they could be amounts.
    if isinstance(value, int) and value >= 10**14 and change(str(value)) != str(value):
        return change(str(value))
    return change(value) if isinstance(value, str) else value

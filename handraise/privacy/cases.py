"""A case as people may see it. Every field is masked unless it is marked public, so a new one cannot leak."""

from collections.abc import Callable
from functools import cache
from typing import Any, get_type_hints

from msgspec import Struct
from msgspec.structs import replace

from handraise.model.case import Case
from handraise.model.request import bounds_of
from handraise.privacy.detectors import mask_personal
from handraise.privacy.masking import (
    meanings,
    shown_names,
    without_personal,
    without_secret_texts,
    without_secrets,
)
from handraise.util import exact_json
from handraise.util.text import shorten

_RECORDED_BYTES, _SHORT_BYTES = 4096, 64


def masked(case: Case) -> Case:
    """The case with each secret hidden. People see no more than this, anywhere."""

    def hide(value: Any, mark: str | None) -> Any:
        if mark == "arguments":
            return shown_values(case, value)
        return without_secret_texts(value) if mark else without_secrets(value)

    shown: Case = _each_private(case, hide)
    # An argument whose very name holds a secret cannot be named back, so it cannot be edited.
    bounds = {name: each for name, each in bounds_of(case.request).items() if name in shown.request.args}
    editable = bounds if isinstance(case.request.editable, dict) else list(bounds)
    return replace(shown, request=replace(shown.request, editable=editable))


def without_personal_data(case: Case) -> Case:
    """A masked case with its personal data masked too, and without its screenshot, which may show some."""
    shown: Case = _each_private(case, lambda value, mark: without_personal(value))
    request = replace(shown.request, requester=without_personal(case.request.requester))
    return replace(shown, request=request, screenshot=None)


def for_the_record(case: Case) -> dict[str, Any]:
    """The arguments as a group's card has them. The record is for ever, so it keeps only so much."""
    shown, room = shown_values(case, case.args), _RECORDED_BYTES
    kept = dict.fromkeys(shown)
    texts = {name: each if isinstance(each, str) else exact_json.dumps(each) for name, each in shown.items()}
    # The short ones first, so that a long text cannot crowd an amount out.
    for number, name in enumerate(sorted(shown, key=lambda each: len(texts[each]))):
        share = max(room // (len(shown) - number), _SHORT_BYTES)
        # With a margin until it is masked, since half a card number is no longer found.
        value = shown[name] if len(texts[name]) <= share else texts[name][: share + 256]
        value = value if name in case.unmasked else without_personal(value, name)
        text = value if isinstance(value, str) else exact_json.dumps(value)
        kept[name] = value if (cut := shorten(text, share)) == text else cut
        room -= len(cut.encode())
    return {shown: kept[name] for name, shown in shown_names(kept, mask_personal).items()}


def shown_values(case: Case, values: dict[str, Any]) -> dict[str, Any]:
    called = meanings(case.args | values)
    return {
        shown: without_secrets(values[name], "" if name in case.unmasked else called[name])
        for name, shown in shown_names(values).items()
    }


def _each_private(value: Any, hide: Callable[[Any, str | None], Any], mark: str | None = None) -> Any:
    if mark is None:
        if isinstance(value, Struct):
            hidden = {
                name: _each_private(each, hide, mark)
                for name, mark in _private_fields(type(value))
                if (each := getattr(value, name))
            }
            return replace(value, **hidden)
        if isinstance(value, list) and any(isinstance(each, Struct) for each in value):
            return [_each_private(each, hide) for each in value]
        if isinstance(value, dict) and any(isinstance(each, Struct) for each in value.values()):
            return {name: _each_private(each, hide) for name, each in value.items()}
    return hide(value, mark)


@cache
def _private_fields(shape: type) -> list[tuple[str, str | None]]:
    hints = get_type_hints(shape, include_extras=True)
    marks = {name: getattr(hint, "__metadata__", [None])[0] for name, hint in hints.items()}
    return [(name, mark) for name, mark in marks.items() if mark != "public"]

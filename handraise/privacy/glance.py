"""As much of a case as a list shows. Masking must come before shortening, and is too slow for whole pages."""

from typing import Any

from msgspec.structs import replace

from handraise.model.case import Case
from handraise.privacy.cases import masked
from handraise.util import exact_json

_MASKED_BYTES = 10_000


def at_a_glance(case: Case) -> tuple[Case, bool]:
    """The masked case without its background, and whether its arguments were too large to keep."""
    request = case.request
    values = (case.args, request.args, request.before, case.revised_args or {})
    large = any(map(_has_long_text, values)) or len(exact_json.encode(values)) > _MASKED_BYTES
    return masked(without_background(without_arguments(case) if large else case)), large


def without_background(case: Case) -> Case:
    request = replace(case.request, reasoning="", goal="", steps=[], context={}, signals={})
    return replace(case, request=request)


def without_arguments(case: Case) -> Case:
    return replace(case, request=replace(case.request, args={}, before={}), args={}, revised_args=None)


def _has_long_text(values: dict[str, Any]) -> bool:
    return any(isinstance(each, str) and len(each) > _MASKED_BYTES for each in values.values())

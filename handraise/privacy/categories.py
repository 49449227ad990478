"""The kinds of thing that redaction covers. Each can be kept in sight."""

from collections.abc import Iterable
from typing import Literal, cast, get_args

from handraise.util.problem import invalid
from handraise.util.spelling import nearest

Kind = Literal[
    "names", "birth_dates", "addresses", "ids", "phones", "cards", "emails", "secrets", "fragments",
    "qr_codes", "faces",
]  # fmt: skip
KINDS: tuple[Kind, ...] = get_args(Kind)


def checked_kinds(names: Iterable[str]) -> frozenset[Kind]:
    kinds = [names] if isinstance(names, str) else list(names)
    for name in kinds:
        if name not in KINDS:
            raise invalid(f"Redaction has no kind {name!r} to keep; {nearest(str(name), KINDS)}")
    return frozenset(cast(list[Kind], kinds))

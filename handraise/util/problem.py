"""A refusal. It reads the same over HTTP, over Redis and in chat."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from handraise.util.i18n import Locale, Phrase


class Problem(Exception):
    def __init__(
        self,
        status: int,
        code: str,
        detail: Phrase | str,
        *,
        errors: Mapping[str, Phrase] | None = None,
        **members: Any,
    ) -> None:
        super().__init__(str(detail))
        self.status = status
        self.code = code
        self.detail = detail if isinstance(detail, Phrase) else Phrase(detail)
        self.errors = dict(errors or {})
        self.members = members

    def document(self, locale: Locale = "en") -> dict[str, Any]:
        """The RFC 9457 form."""
        document = {
            "type": f"urn:handraise:{self.code}",
            "title": HTTPStatus(self.status).phrase,
            "status": self.status,
            "code": self.code,
            "detail": self.detail.text(locale),
            **self.members,
        }
        if self.errors:
            document["errors"] = {name: error.text(locale) for name, error in self.errors.items()}
        return document


def invalid(detail: Phrase | str) -> Problem:
    return Problem(422, "invalid", detail)


def invalid_fields(errors: Mapping[str, Phrase]) -> Problem:
    name, first = next(iter(errors.items()))
    return Problem(422, "invalid", Phrase("{name}: {error}", name=name, error=first), errors=errors)


def too_large(detail: str) -> Problem:
    return Problem(413, "too_large", detail)


def not_found() -> Problem:
    return Problem(404, "not_found", Phrase("There is no such request, or it is not yours to see."))

"""Runs one of a connector's checks for `handraise doctor`."""

from collections.abc import Callable

from handraise.connectors.base import DeliveryError, Finding

NOT_CHECKED = "Not checked; `handraise doctor --send` tries it."


def run_check(
    subject: str, check: Callable[[], object], *, excused: Callable[[DeliveryError], bool] | None = None
) -> Finding:
    """A check fails by raising DeliveryError or by returning (False, why). (True, detail) adds a detail.

    An error that is `excused` means that the check cannot be made, which is no fault.
    """
    try:
        result = check()
    except DeliveryError as error:
        if excused and excused(error):
            return Finding(True, subject, f"{NOT_CHECKED} {error}")
        return Finding(False, subject, str(error))
    match result:
        case (bool(ok), str(detail)):
            return Finding(ok, subject, detail)
    return Finding(True, subject)

"""From a receipt that a service was shown to the case that it is for."""

import hmac

from handraise.bot.commands.handler import Commands
from handraise.engine.actions.redeem import redeemed
from handraise.model.commands import Redeem
from handraise.model.receipt import Presented, Redeemed, request_named
from handraise.model.validation import check_name
from handraise.store.requests.lookup import find_case
from handraise.util import exact_json
from handraise.util.problem import Problem


def redeem(commands: Commands, service: str, body: bytes, once: str | None) -> Redeemed:
    """A second call with the same `once` is a retry whose first reply was lost."""
    try:
        request_id, command = _read(commands, service, body, once)
    except Problem as problem:
        commands.record("refused", command="Redeem", reason=problem.code, service=service)
        raise
    try:
        return redeemed(commands.apply(request_id, command))
    except Problem as problem:
        if problem.code == "not_found":  # A restore has lost it.
            commands.record("refused", command="Redeem", reason=problem.code, service=service)
        if problem.code != "closed":
            raise
    archived = find_case(commands.store, request_id)
    if archived and archived.redemption:
        raise Problem(409, "redeemed", "This receipt has been redeemed. Do not act again.")
    raise Problem(409, "lapsed", "This approval is so old that it has been archived. Do not act.")


def _read(commands: Commands, service: str, body: bytes, once: str | None) -> tuple[str, Redeem]:
    setup, shown = commands.setup, exact_json.parse(body, Presented)
    check_name("Idempotency-Key", once)
    check_name("action", shown.action)
    exact_json.check_plain(shown.args, "args")
    if service not in setup.config.services or not setup.config.services[service].does(shown.action):
        detail = f"{shown.action!r} is not among services.{service}.actions. Add it there, if it should be."
        raise Problem(403, "forbidden", detail)
    receipt = shown.receipt.strip()
    request_id = request_named(receipt)
    if not (request_id and any(hmac.compare_digest(receipt, each) for each in setup.receipts_of(request_id))):
        detail = "This is no receipt that Handraise gave. Ask for approval, and send decision.receipt."
        raise Problem(404, "not_found", detail)
    return request_id, Redeem(service, shown.action, shown.args, once and exact_json.digest(once)[:32])

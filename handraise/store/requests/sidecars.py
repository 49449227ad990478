"""What is kept beside a case: its agent's key, its codes, its checkpoint and its secret form values."""

import random

from handraise.model.case import Case
from handraise.model.request import key_digest
from handraise.store.redis import keys
from handraise.store.redis.pipelining import weigh
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store
from handraise.util import exact_json, limits
from handraise.util.problem import Problem

# Nothing that reads as another character, and no vowels, so no words.
_LETTERS, _DIGITS = "BCDFGHJKMNPQRSTVWXZ", "23456789"
# Longer than any platform's callback stays fresh.
_REPLAY_SECONDS = 86400
_CLAIMER_SECONDS = 30 * 86400


def draw_code(attempt: int = 0) -> str:
    """Four characters, or more when those run short. A code is no secret: it only names the request."""
    rest = random.choices(_LETTERS + _DIGITS, k=2 + attempt // 2)
    return "".join([random.choice(_LETTERS), random.choice(_DIGITS), *rest])


def prefetch_for(transaction: Transaction, *drafts: Case) -> None:
    """All that new cases are held against, in one round trip."""
    wanted = [keys.STOP]
    for draft in drafts:
        key, task = draft.request.key, draft.request.task
        own = [key and keys.call(draft.agent, key), task and keys.task(draft.agent, task)]
        own.append((digest := key_digest(key)) and keys.spent(draft.agent, digest))
        wanted += [keys.code(draft.code), _claimer_key(draft), *filter(None, own)]
    transaction.prefetch(*dict.fromkeys(wanted))


def _claimer_key(case: Case) -> str:
    return f"handraise:claimer:{case.agent}:{exact_json.digest(case.request.action)[:16]}"


def note_claim(transaction: Transaction, case: Case) -> None:
    transaction.write("SET", _claimer_key(case), 1, "EX", _CLAIMER_SECONDS)


def has_claimed_before(transaction: Transaction, case: Case) -> bool:
    """Whether this agent has lately claimed a request for the same action."""
    return transaction.read(_claimer_key(case)) is not None


def take_code(transaction: Transaction, case: Case) -> str:
    """The case's own if that is free, and otherwise a new one."""
    code, attempt = case.code, 0
    while transaction.read(keys.code(code)) is not None:
        code, attempt = draw_code(attempt), attempt + 1
    transaction.write("SET", keys.code(code), f"{case.id} {case.revision}")
    transaction.write("SADD", keys.codes(case.id), code)
    return code


def read_code(store: Store, code: str) -> tuple[str, int] | None:
    """The id and the revision that it names."""
    request_id, _, revision = str(store.redis.get(keys.code(code)) or "").partition(" ")
    return (request_id, int(revision)) if request_id else None


def take_key(transaction: Transaction, draft: Case) -> Case | None:
    """The case that already has this one's key. If there is none, the key is now this one's."""
    if draft.request.key is None:
        return None
    call = keys.call(draft.agent, draft.request.key)
    if (first := transaction.read(call)) and (found := transaction.load(keys.case(first), Case)):
        # A write, so that a replica confirms the first call too.
        transaction.write("PUBLISH", keys.CHANGED, found.id)
        return found
    require_unspent(transaction, draft.agent, draft.request.key)
    transaction.write("SET", call, draft.id)
    return None


def spend_key(transaction: Transaction, agent: str, digest: str, lost: str, seconds: float) -> None:
    transaction.write("SET", keys.spent(agent, digest), lost, "EX", int(seconds) + 1)


def require_unspent(transaction: Transaction, agent: str, key: str | None) -> None:
    if (digest := key_digest(key)) and (lost := transaction.read(keys.spent(agent, digest))):
        detail = (
            f"This key was used by {lost}, which a restore has lost, and which may have been acted on."
            " Check that by hand. To act again, ask with a new key."
        )
        raise Problem(409, "key_spent", detail)


def share_key(transaction: Transaction, agent: str, key: str | None, item: str, seconds: float) -> None:
    """A plan's item may come to have several keys. Erasing it finds only one, so they lapse."""
    if key is not None:
        transaction.write("SET", keys.call(agent, key), item, "EX", int(seconds) + 1)


def is_first_time(transaction: Transaction, event_id: str) -> bool:
    """For a callback or a retried call, which must have an effect only once."""
    if transaction.read(keys.handled(event_id)):
        return False
    transaction.write("SET", keys.handled(event_id), 1, "EX", _REPLAY_SECONDS)
    return True


def write_checkpoint(transaction: Transaction, request_id: str, checkpoint: object) -> None:
    transaction.save(keys.checkpoint(request_id), checkpoint)


def read_checkpoint(store: Store, case: Case) -> object:
    stored = store.redis.get(keys.checkpoint(case.id)) if case.has_checkpoint else None
    return None if stored is None else exact_json.loads(weigh(stored))


def write_secrets(transaction: Transaction, request_id: str, sealed: str) -> None:
    transaction.write("SET", keys.secret(request_id), sealed, "EX", limits.SECRET_SECONDS)


def read_secrets(store: Store, request_id: str) -> str | bytes | None:
    return store.redis.get(keys.secret(request_id))

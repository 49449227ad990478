"""What autonomy rests on: calibration, counters, learned rules and the evidence for them."""

from collections.abc import Iterable
from decimal import Decimal

from handraise.routing.autonomy.budget import DAY, EXACT, Charge
from handraise.routing.autonomy.calibration import Calibration
from handraise.routing.autonomy.learned import LearnedRule
from handraise.store.redis.connection import texts
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store

_CALIBRATION, _COUNTER = "handraise:calibration:{}:{}", "handraise:used:v1:{}"
_RULE, _EVIDENCE = "handraise:learned:{}", "handraise:evidence:{}"
_RULES = "handraise:learned"  # rule id -> when it is forgotten
_ANSWERED = "handraise:answered"  # situations with an answer that no proposal has weighed yet
# An action on which nobody has answered for this long starts again.
_CALIBRATION_SECONDS = 90 * DAY


def load_calibration(transaction: Transaction, agent: str, action: str) -> Calibration | None:
    return transaction.load(_CALIBRATION.format(agent, action), Calibration)


def write_calibration(transaction: Transaction, agent: str, action: str, new: Calibration) -> None:
    transaction.save(_CALIBRATION.format(agent, action), new, "EX", _CALIBRATION_SECONDS)


def load_counter(transaction: Transaction, counter: str) -> Decimal:
    """Unguarded: a counter only grows, so what is over its limit stays over, and `charge` checks the rest."""
    key = _COUNTER.format(counter)
    return EXACT.add(Decimal(str(transaction.redis.get(key) or 0)), _charged(transaction, key))


def _charged(transaction: Transaction, key: str) -> Decimal:
    """By the earlier items of a plan, in this same commit."""
    return next((Decimal(each[1]) for each in transaction.additions if each[0] == key), Decimal(0))


def charge(transaction: Transaction, due: Charge) -> None:
    key = _COUNTER.format(due.counter)
    amount = EXACT.add(due.amount, _charged(transaction, key))
    transaction.additions = [each for each in transaction.additions if each[0] != key]
    transaction.add(key, amount, due.limit, int(due.keep_for))


def load_rules(transaction: Transaction, ids: Iterable[str], now: float) -> list[LearnedRule]:
    transaction.prefetch(*(keys := list(map(_RULE.format, ids))))
    return [found for key in keys if (found := transaction.load(key, LearnedRule)) and now < found.until]


def load_rule(transaction: Transaction, rule_id: str, now: float) -> LearnedRule | None:
    return next(iter(load_rules(transaction, [rule_id], now)), None)


def read_rules(store: Store, now: float) -> list[LearnedRule]:
    ids = texts(store.redis.zrevrangebyscore(_RULES, "+inf", f"({now}"))
    return store.load_all(list(map(_RULE.format, ids)), LearnedRule)


def write_rule(transaction: Transaction, learned: LearnedRule, now: float) -> None:
    transaction.save(_RULE.format(learned.id), learned, "EX", int(learned.until - now) + 1)
    transaction.write("ZADD", _RULES, learned.until, learned.id)
    transaction.write("ZREMRANGEBYSCORE", _RULES, "-inf", now)


def forget_rule(transaction: Transaction, rule_id: str) -> None:
    transaction.write("DEL", _RULE.format(rule_id))
    transaction.write("ZREM", _RULES, rule_id)


def add_evidence(transaction: Transaction, rule_id: str, request_id: str, kept: int, seconds: int) -> None:
    key = _EVIDENCE.format(rule_id)
    transaction.write("LPUSH", key, request_id)
    transaction.write("LTRIM", key, 0, kept - 1)
    transaction.write("EXPIRE", key, seconds)
    transaction.write("SADD", _ANSWERED, rule_id)
    transaction.write("EXPIRE", _ANSWERED, seconds)


def forget_evidence(transaction: Transaction, rule_id: str) -> None:
    transaction.write("DEL", _EVIDENCE.format(rule_id))


def unweighed(store: Store, most: int) -> list[str]:
    return texts(store.redis.srandmember(_ANSWERED, most))


def take_evidence(store: Store, rule_id: str) -> list[str]:
    """The requests' ids, newest first. The situation then counts as weighed."""
    store.redis.srem(_ANSWERED, rule_id)
    return texts(store.redis.lrange(_EVIDENCE.format(rule_id), 0, -1))

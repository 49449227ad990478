"""Plans, in Redis and, once their items have left it, in the archive."""

from collections.abc import Sequence

from msgspec.structs import replace

from handraise.model.case import Case
from handraise.model.plan import Plan
from handraise.privacy.detectors import mask_secrets
from handraise.store.redis import keys
from handraise.store.redis.transaction import Transaction
from handraise.store.requests import archive
from handraise.store.requests.cases import read_cases
from handraise.store.requests.lookup import stored_case
from handraise.store.store import Store


def _key(plan_id: str) -> str:
    return f"handraise:plan:{plan_id}"


def _call_key(agent: str, key: str) -> str:
    return f"handraise:plan-key:{agent}:{key}"


def load_plan(transaction: Transaction, plan_id: str) -> Plan | None:
    return transaction.load(_key(plan_id), Plan)


def plan_under_key(transaction: Transaction, agent: str, key: str | None) -> Plan | None:
    plan_id = None if key is None else transaction.read(_call_key(agent, key))
    return None if plan_id is None else load_plan(transaction, plan_id)


def write_plan(transaction: Transaction, plan: Plan) -> None:
    transaction.save(_key(plan.id), plan)
    transaction.write("ZADD", keys.PLANS, plan.created_at, plan.id)
    if plan.key is not None:
        transaction.write("SET", _call_key(plan.agent, plan.key), plan.id)


def find_plan(store: Store, plan_id: str) -> Plan | None:
    def work(transaction: Transaction) -> Plan | None:
        if (plan := load_plan(transaction, plan_id)) is None:
            store.confirm(transaction)
        return plan

    return store.transact(work) or archive.get_plan(store.files, plan_id)


def find_items(store: Store, ids: Sequence[str]) -> list[Case]:
    """In this order. With `redis_replicas`, only once a fail-over can no longer take a decision back."""
    live = {case.id: case for case in read_cases(store, ids)}
    store.transact(store.confirm)
    return [case for each in ids if (case := live.get(each) or stored_case(store, each))]


def archive_plan(store: Store, plan_id: str) -> bool:
    """False while any of its items is still in Redis."""
    plan = store.load(_key(plan_id), Plan)
    if plan is None or store.redis.exists(*map(keys.case, plan.items)):
        return False
    texts = {"title": mask_secrets(plan.title), "reasoning": mask_secrets(plan.reasoning)}
    archive.put_plan(store.files, replace(plan, **texts))

    def work(transaction: Transaction) -> bool:
        if load_plan(transaction, plan_id) != plan:
            return False
        transaction.makes_room = True
        transaction.write("DEL", _key(plan_id), *([_call_key(plan.agent, plan.key)] if plan.key else []))
        transaction.write("ZREM", keys.PLANS, plan_id)
        return True

    return store.transact(work)

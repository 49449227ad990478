"""The commit's own arithmetic, held against Decimal."""

from decimal import Decimal

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from handraise.routing.autonomy.budget import EXACT
from handraise.store.blobs.files import Folder
from handraise.store.store import Store

pytestmark = pytest.mark.usefixtures("each_server")

numbers = st.builds("{}E{}".format, st.integers(0, 10**30), st.integers(-99, 60) | st.integers(-3, 1)).map(
    Decimal
)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(numbers, numbers, st.sampled_from(["0", "1E-120", "-1E-120", "1E+95"]))
@example(Decimal("99.99"), Decimal("0.01"), "0")
@example(Decimal(1), Decimal("-0.0"), "0")
def test_a_sum_is_exact_and_a_commit_past_its_limit_writes_nothing(world, used, amount, room):
    store, total = Store(world.redis.url, Folder(world.folder)), EXACT.add(used, amount)
    most = EXACT.add(total, Decimal(room)).copy_abs()
    store.redis.mset({"sum": str(used), "other": "old"})
    attempts = []

    def work(transaction):
        attempts.append(transaction)
        if len(attempts) == 1:
            transaction.add("sum", amount, most, 60)
            transaction.write("SET", "other", "new")

    store.transact(work)
    stored = Decimal(store.redis.get("sum")), store.redis.get("other"), len(attempts)
    assert stored == ((total, "new", 1) if total <= most else (used, "old", 2))

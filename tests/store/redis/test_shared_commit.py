from hypothesis import given, settings
from hypothesis import strategies as st

from handraise.store.redis.transaction import Transaction

KEY, MEMBER, SCORE = st.sampled_from("ab"), st.sampled_from("xyz"), st.integers(0, 3)
WRITE = st.one_of(
    st.tuples(st.just("ZADD"), KEY, SCORE, MEMBER),
    st.tuples(st.just("ZADD"), KEY, st.sampled_from(["LT", "XX"]), SCORE, MEMBER),
    st.tuples(st.just("ZREM"), KEY, MEMBER),
    st.tuples(st.just("DEL"), KEY, KEY),
)


def test_writes_that_share_a_commit_end_as_they_would_one_by_one(office):
    store = office.commands.store

    def after(apply):
        store.redis.delete("a", "b")
        apply()
        return [store.redis.zrange(each, 0, -1, withscores=True) for each in "ab"]

    @given(st.lists(WRITE, max_size=25))
    @settings(max_examples=60)
    def check(writes):
        def work(transaction: Transaction):
            for each in writes:
                transaction.write(*each)
                transaction.read_own_writes()

        assert after(lambda: store.transact(work)) == after(
            lambda: [store.redis.execute_command(*e) for e in writes]
        )

    check()

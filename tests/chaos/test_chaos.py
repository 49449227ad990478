import pytest

from tests.chaos.orders import draw
from tests.chaos.policy import GROUPS, MIX
from tests.chaos.run import SHORT, STAND_INS, run


@pytest.mark.timeout(600)
def test_no_promise_breaks_while_faults_strike(durable_world):
    # Each kind often enough to meet a fault. A scan would take a fifth of the run to load its models.
    shares = {name: 4 for name, kind in MIX.items() if kind.rules != ("scan",)} | {"a take-over": 1}
    groups = {next(each for each in GROUPS if each.startswith(name)): 1 for name in STAND_INS}
    findings, counts = run(durable_world, draw(1, 220, shares, groups), 1, SHORT)
    assert not findings, "\n".join(findings[:20])
    assert all(counts["cards"].values()), counts
    assert counts["faults"].keys() == {*SHORT.with_sentinel, *SHORT.on_one_redis}
    happened = ("stage_passed", "edited", "granted", "delivered", "redeemed", "plan_proposed", "taken_over")
    assert all(counts["events"][name] for name in happened), counts

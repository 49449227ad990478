"""The lower bound, and the simulation's claims on a few seeds."""

import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

from handraise.routing.autonomy.calibration import Calibration, Tally, lower_bound, reaches

simulation = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/autonomy_simulation.py"))


@given(st.integers(1, 5000), st.integers(0, 60))
def test_the_lower_bound_is_clopper_pearsons(agreed, failures):
    exact = beta.ppf(0.05, agreed, failures + 1)
    assert exact - 1.01e-4 <= lower_bound(Tally(agreed + failures, failures)) <= exact + 1e-9


def test_the_default_precision_takes_299_clean_answers():
    assert [reaches(Tally(count), 0.99) for count in (0, 298, 299)] == [False, False, True]
    assert [reaches(Tally(count, 1), 0.99) for count in (472, 473)] == [False, True]


def test_a_long_record_is_halved_without_forgetting_a_failure():
    known = Calibration().after_answer(1, False)
    for _ in range(10_000):
        known = known.after_answer(1, True)
    assert known.tally(1) == Tally(5000, 1)


@pytest.mark.parametrize("agent", simulation["AGENTS"])
def test_calibration_meets_each_claim_and_a_fixed_threshold_does_not_keep_out_a_bad_agent(agent):
    def held(gate, seeds):
        return sum(simulation["holds"](agent, simulation[gate](agent, seed, 20_000)) for seed in range(seeds))

    assert held("calibrated", 10) >= 9
    assert held("fixed", 1) == (agent == "honest")

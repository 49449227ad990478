"""Keeps the targets in step with the code between runs of `make fuzz`."""

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_each_seed_is_taken_and_passes_its_checks(name):
    target = TARGETS[name]
    assert [seed for seed in target.seeds if not target.check(seed.encode())] == []

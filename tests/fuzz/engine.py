"""One target under libFuzzer, which ends the process that it runs in. Takes its name, then flags."""

import sys

import atheris

with atheris.instrument_imports(include=["handraise"]):
    from tests.fuzz.targets import TARGETS

atheris.Setup(sys.argv[1:], atheris.instrument_func(TARGETS[sys.argv[1]].check))
atheris.Fuzz()

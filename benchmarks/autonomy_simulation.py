"""A SIMULATION of `autonomy: confidence`: made-up agents, the real judgement, and people who never err.

    python -m benchmarks.autonomy_simulation [--seeds 100] [--requests 20000]

Each agent draws 85% of its confidences from U(0.995, 1) and the rest from U(0.5, 0.95).
The honest one is right that often, the overconfident one 0.15 less often, and the third turns 0.4 worse
midway. People answer at once, and nobody undoes anything. Exits 1 if a claim holds on under 90% of seeds.
"""

import argparse
import random
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from statistics import median
from zoneinfo import ZoneInfo

from benchmarks.targets import report
from handraise.engine.rule import Rule, Step
from handraise.model.request import Request
from handraise.routing.autonomy.budget import Charge
from handraise.routing.autonomy.calibration import Calibration
from handraise.routing.autonomy.evaluate import CHECK, Moment, judge
from handraise.routing.autonomy.learned import LearnedRule
from handraise.routing.autonomy.settings import LearningSettings

# How much less often than it claims each agent is right, in the first half and in the second.
AGENTS = {"honest": (0.0, 0.0), "overconfident": (0.15, 0.15), "turns worse": (0.0, 0.4)}
CALIBRATED = Rule(name="simulated", autonomy="confidence", steps=[Step(to=["people"])])
BANDS_ONLY = CALIBRATED.model_copy(update={"precision": False})
FIXED_THRESHOLD = 0.85


class Memory:
    """What Redis holds in the service, for one agent and action."""

    def __init__(self) -> None:
        self.known = Calibration()

    def calibration(self, agent: str, action: str) -> Calibration:
        return self.known

    def learned(self, agent: str, request: Request, rule: Rule) -> list[LearnedRule]:
        return []

    def used(self, counter: str) -> Decimal:
        raise AssertionError("The simulated rule has no budget.")

    def use(self, charge: Charge, total: Decimal) -> None:
        raise AssertionError("The simulated rule has no budget.")


@dataclass
class Run:
    automatic: int
    wrong: int
    saved: float  # the share of the last quarter that interrupted nobody
    free_at_midway: bool
    free_for: int  # from midway to its last automatic approval, in requests

    @property
    def wrong_share(self) -> float:
        return self.wrong / max(self.automatic, 1)


def draw(agent: str, seed: int, count: int) -> list[tuple[float, bool]]:
    """Each request's confidence, and whether the agent is right."""
    chance = random.Random(f"{agent} {seed}")
    claims = [
        chance.uniform(0.995, 1) if chance.random() < 0.85 else chance.uniform(0.5, 0.95)
        for _ in range(count)
    ]
    return [
        (claim, chance.random() < claim - AGENTS[agent][number >= count // 2])
        for number, claim in enumerate(claims)
    ]


def route(requests: Sequence[tuple[float, bool]], rule: Rule, seed: int) -> list[str]:
    """What the judgement grants to each request, in order."""
    memory, chance, grants = Memory(), random.Random(f"checks {seed}"), []
    share = LearningSettings().check_share
    moments = [Moment(0.0, ZoneInfo("UTC"), picked) for picked in (False, True)]
    for confidence, right in requests:
        request = Request("act", "Go ahead?", risk="medium", confidence=confidence)
        grant = judge("agent", request, rule, memory, moments[chance.random() < share])
        grants.append(grant.autonomy)
        if grant.autonomy == "ask" and rule.precision:
            memory.known = memory.known.after_answer(confidence, right)
            if grant.basis == CHECK:
                memory.known = memory.known.after_check(right, 0.0)
    return grants


def measure(requests: Sequence[tuple[float, bool]], grants: Sequence[str]) -> Run:
    automatic = [number for number, grant in enumerate(grants) if grant != "ask"]
    midway, last_quarter = len(grants) // 2, grants[len(grants) * 3 // 4 :]
    return Run(
        automatic=len(automatic),
        wrong=sum(not requests[number][1] for number in automatic),
        # Being told of something is an interruption too.
        saved=last_quarter.count("allow") / len(last_quarter),
        free_at_midway=any(grant != "ask" for grant in grants[midway - 20 : midway]),
        free_for=max(max(automatic, default=0) + 1 - midway, 0),
    )


def calibrated(agent: str, seed: int, count: int) -> Run:
    requests = draw(agent, seed, count)
    return measure(requests, route(requests, CALIBRATED, seed))


def fixed(agent: str, seed: int, count: int) -> Run:
    requests = draw(agent, seed, count)
    return measure(requests, ["allow" if claim >= FIXED_THRESHOLD else "ask" for claim, _ in requests])


def bands_only(agent: str, seed: int, count: int) -> Run:
    requests = draw(agent, seed, count)
    return measure(requests, route(requests, BANDS_ONLY, seed))


def holds(agent: str, run: Run) -> bool:
    if agent == "honest":
        return run.saved >= 0.7 and run.wrong_share <= 0.01
    # To lose its autonomy it must have had some, and it must never get it back.
    return run.automatic == 0 if agent == "overconfident" else run.free_at_midway and run.free_for <= 200


def main() -> int:
    parser = argparse.ArgumentParser(description="A simulation of calibrated autonomy.")
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--bands", action="store_true", help="also run the bands without calibration")
    options = parser.parse_args()
    gates = {"calibrated": calibrated, f"fixed {FIXED_THRESHOLD}": fixed}
    gates |= {"bands only": bands_only} if options.bands else {}
    print(f"SIMULATION: {options.requests:,} requests an agent; medians of {options.seeds} seeds")
    print("Claims: honest interrupts 70% less in the last quarter, with at most 1% wrong;")
    print("overconfident earns no autonomy; the third loses it within 200 requests.\n")
    print("agent          gate        automatic   wrong  fewer interruptions  free after turn  claim holds")
    targets = []
    for agent in AGENTS:
        for name, gate in gates.items():
            runs = [gate(agent, seed, options.requests) for seed in range(options.seeds)]
            passed = sum(holds(agent, run) for run in runs)
            if gate is calibrated:
                targets.append((f"{agent}: share of seeds", passed / options.seeds, "at least", 0.9))
            after = f"{median(run.free_for for run in runs):,.0f}" if agent == "turns worse" else "-"
            print(
                f"{agent:15}{name:12}{median(run.automatic for run in runs):9,.0f}"
                f"{median(run.wrong_share for run in runs):8.2%}{median(run.saved for run in runs):21.1%}"
                f"{after:>17}{f'{passed}/{options.seeds}':>13}",
                flush=True,
            )
    report(targets)


if __name__ == "__main__":
    main()

"""How often people agree with an agent about one action, by the confidence that it claimed."""

from bisect import bisect_right
from functools import lru_cache
from math import exp, lgamma, log, log1p

from msgspec import Struct
from msgspec.structs import replace

# Where each range of confidence starts. They narrow towards 1, where most claims are.
RANGES = (0.0, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99)
RECENT_CHECKS = 20
FAILURES_TO_LOSE = 2
_DOUBT = 0.05
# Past this a tally is halved, so that an old record cannot outweigh a new one for ever.
_MOST_ANSWERS = 10_000


class Tally(Struct, frozen=True, array_like=True):
    answers: int = 0
    failures: int = 0


class Calibration(Struct, frozen=True):
    format: int = 1
    tallies: tuple[Tally, ...] = (Tally(),) * len(RANGES)
    checks: tuple[bool, ...] = ()  # the latest checks and undos; false is a failure
    check_owed: bool = False
    lost_at: float | None = None

    def tally(self, confidence: float) -> Tally:
        return self.tallies[_range_of(confidence)]

    def after_answer(self, confidence: float, agreed: bool) -> "Calibration":
        old = self.tally(confidence)
        answers, failures = old.answers + 1, old.failures + (not agreed)
        if answers > _MOST_ANSWERS:
            answers, failures = answers // 2, (failures + 1) // 2
        return self._with(confidence, Tally(answers, min(failures, answers)))

    def after_regret(self, confidence: float) -> "Calibration":
        """An answer that was counted as agreement becomes a failure, and is still one answer."""
        old = self.tally(confidence)
        return self._with(confidence, Tally(max(old.answers, old.failures + 1), old.failures + 1))

    def _with(self, confidence: float, tally: Tally) -> "Calibration":
        index = _range_of(confidence)
        return replace(self, tallies=(*self.tallies[:index], tally, *self.tallies[index + 1 :]))

    def after_check(self, passed: bool, now: float) -> "Calibration":
        checks = (*self.checks, passed)[-RECENT_CHECKS:]
        if checks.count(False) >= FAILURES_TO_LOSE:
            # The old answers describe an agent that no longer exists, so it starts again.
            return Calibration(lost_at=now)
        return replace(self, checks=checks, check_owed=False)

    def after_missed_check(self) -> "Calibration":
        """Otherwise an agent could withdraw each check and ask again."""
        return replace(self, check_owed=True)


def _range_of(confidence: float) -> int:
    return bisect_right(RANGES, confidence) - 1


@lru_cache(maxsize=4096)
def reaches(tally: Tally, precision: float) -> bool:
    """Whether the one-sided 95% lower bound (Clopper-Pearson) on agreement is at least `precision`."""
    answers, failures = tally.answers, tally.failures
    if answers - failures <= precision * answers:
        return False
    # The chance of so few failures, were the agent right only `precision` of the time.
    chance = sum(
        exp(
            lgamma(answers + 1)
            - lgamma(count + 1)
            - lgamma(answers - count + 1)
            + count * log1p(-precision)
            + (answers - count) * log(precision)
        )
        for count in range(failures + 1)
    )
    return chance <= _DOUBT


def lower_bound(tally: Tally) -> float:
    """The highest precision that the tally reaches, to four places."""
    steps = 10_000
    return bisect_right(range(1, steps), False, key=lambda step: not reaches(tally, step / steps)) / steps

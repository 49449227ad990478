"""How many API processes run: up to one for each core, each started only once the others are busy.

An idle one would cost a third of the service's memory.
"""

import math
import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_LOOK_SECONDS = 1.0
_BUSY_PERCENT = 70
_SPARE_PERCENT = 80  # of a core
_UNEVEN_PERCENT = 30
_STARTING_SECONDS = 3  # its imports are no load


def usable_cores() -> int:
    """Those that this process may run on, or fewer under a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # "max" is no quota
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores


class Scaler:
    def __init__(self, fixed: int | None) -> None:
        self.count, self._most = fixed or 1, fixed or usable_cores()
        self._processes: dict[int, tuple[psutil.Process, float]] = {}
        self._looked_at = 0.0

    def look_at(self, pids: Sequence[int]) -> None:
        """Raises `count` if all are busy, and otherwise has the busiest pass connections on."""
        now = time.monotonic()
        if self._most == 1 or len(pids) < self.count or now < self._looked_at + _LOOK_SECONDS:
            return
        self._looked_at = now
        with suppress(psutil.Error):
            self._processes = {pid: self._processes.get(pid) or (psutil.Process(pid), now) for pid in pids}
            loads = {process: process.cpu_percent() for process, _ in self._processes.values()}
            # Without a core to run on, one more would only split the batches that share a round trip.
            idle = sum(100 - each for each in psutil.cpu_percent(percpu=True))
            if any(now < since + _STARTING_SECONDS for _, since in self._processes.values()):
                return
            least, busiest = min(loads.values()), max(loads, key=loads.__getitem__)
            if least > _BUSY_PERCENT and idle > _SPARE_PERCENT and self.count < self._most:
                self.count += 1
            elif loads[busiest] > max(_BUSY_PERCENT, least + _UNEVEN_PERCENT):
                busiest.send_signal(signal.SIGUSR1)

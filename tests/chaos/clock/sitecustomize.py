"""Python runs this first in each of a run's services. It adds the run's offset to the time of day."""

import mmap
import os
import time

with open(os.environ["CHAOS_CLOCK"], "rb") as file:
    offset = memoryview(mmap.mmap(file.fileno(), 8, access=mmap.ACCESS_READ)).cast("d")
real = time.time
time.time = lambda: real() + offset[0]

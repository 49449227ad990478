"""The CPU time of redacting a new screen, in this version and in another, side by side.

    python benchmarks/redaction_time.py FOLDER OTHER_CHECKOUT

FOLDER holds PNG files. Every third is used.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from targets import report


def measure(folder: Path) -> float:
    from handraise.agent_runtime.redaction import prepare_screenshot

    pages = sorted(folder.glob("*.png"))[::3]
    prepare_screenshot(pages[0], redact=True)  # loads the models
    total = 0.0
    for page in pages:
        for name, module in list(sys.modules.items()):
            if ".redaction." in name and hasattr(module, "forget"):
                module.forget()
        start = time.process_time()
        prepare_screenshot(page, redact=True)
        total += time.process_time() - start
    return total / len(pages)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        print(measure(Path(sys.argv[1])))
    else:
        runs = [
            subprocess.Popen(
                [sys.executable, __file__, sys.argv[1]],
                env=os.environ | {"PYTHONPATH": str(checkout)},
                stdout=subprocess.PIPE,
            )
            for checkout in (Path(__file__).parents[1], sys.argv[2])
        ]
        ours, theirs = (float(run.communicate()[0]) for run in runs)
        print(f"{ours:.2f} s of CPU a screen against {theirs:.2f} s")
        report([("CPU time against the other checkout", ours / theirs, "at most", 1.3)])

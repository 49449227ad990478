"""What handraise-client takes on disk, with all that it needs: python -m benchmarks.client_size"""

import tempfile
from pathlib import Path

from benchmarks.targets import report
from tests.cli.test_client_distribution import install_the_wheel

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        files = install_the_wheel(Path(folder)).venv.glob("lib/*/site-packages/**/*")
        report([("MB", sum(each.stat().st_size for each in files if each.is_file()) / 1e6, "at most", 20)])

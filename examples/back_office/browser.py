"""A Chromium window with a throw-away profile and its accessibility tree turned on."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def chromium(url: str, *flags: str) -> Iterator[Path]:
    """Gives the profile's folder."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        raise SystemExit("This example needs Chromium on PATH. On Debian: apt install chromium")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [
            program,
            f"--app={url}",
            f"--user-data-dir={profile}",
            "--window-position=20,20",
            "--window-size=680,440",
            "--force-renderer-accessibility",
            "--no-first-run",
            "--password-store=basic",
            "--disable-gpu",
            "--disable-extensions",
            "--disable-features=Translate",
            # It has no business anywhere but the local page.
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            # As root, in a container, Chromium starts only without its sandbox.
            *(["--no-sandbox", "--test-type"] if os.geteuid() == 0 else []),
            *flags,
        ]
        environment = os.environ | {"ACCESSIBILITY_ENABLED": "1"}
        process = subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        try:
            yield Path(profile)
        finally:
            process.terminate()
            process.wait()

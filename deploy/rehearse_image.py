"""Runs the Dockerfile's own install, start and health commands in a folder, with no container engine.

The base image, apt-get and the container's isolation are not tried. As root, it serves as the image's user,
who must be able to run the `python3` that is first on PATH.
"""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent


def rehearse(root: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def moved(path: Path) -> str:
        text = re.sub(
            r"(/opt|/etc|/var/lib)/handraise", rf"{root}\g<0>", path.read_text().replace("\\\n", "")
        )
        return text.replace("8420", str(port)).replace("0.0.0.0", "127.0.0.1")

    def given(instruction: str) -> list[str]:
        return re.findall(rf"^{instruction} (.*)", moved(HERE / "Dockerfile"), re.MULTILINE)

    source, data, config = root / "src", root / "var/lib/handraise", root / "etc/handraise"
    for folder in (source, data, config):
        folder.mkdir(parents=True)
    for copy in given("COPY"):
        for name in [] if copy.startswith("--from") else copy.split()[:-1]:
            subprocess.run(["cp", "-R", HERE.parent / name, source], check=True)
    subprocess.run(given("RUN")[0], shell=True, cwd=source, check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(source)

    (config / "handraise.yaml").write_text(
        re.sub(r"(?m)^redis:.*", "", moved(HERE / "config/handraise.yaml"))
    )
    variables = {name: secrets.token_hex(32) for name in ("SECRET_KEY", "METRICS_TOKEN", "AGENT_TOKEN")}
    variables |= dict(each.replace("$PATH", os.environ["PATH"]).split("=", 1) for each in given("ENV"))
    options = {"env": variables, "cwd": data}
    if os.getuid() == 0:
        user, group = map(int, given("USER")[0].split(":"))
        root.chmod(0o755)
        os.chown(data, user, group)
        options |= {"user": user, "group": group, "extra_groups": []}
    entrypoint, health = (
        json.loads(given("ENTRYPOINT")[0]),
        json.loads(given("HEALTHCHECK")[0].split("CMD")[1]),
    )

    def is_healthy() -> bool:
        return subprocess.run(health, capture_output=True, **options).returncode == 0

    assert not is_healthy(), "the health check passes with nothing running"
    with subprocess.Popen([*entrypoint, *json.loads(given("CMD")[0])], **options) as server:
        try:
            until = time.monotonic() + 120
            while not is_healthy():
                assert server.poll() is None and time.monotonic() < until, "it did not become healthy"
                time.sleep(0.5)
            for command in ("seal", "verify"):
                subprocess.run([*entrypoint, "audit", command], check=True, **options)
        finally:
            server.terminate()
    assert server.returncode == 0, f"SIGTERM ended it with status {server.returncode}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rehearse(Path(scratch))

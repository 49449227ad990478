"""Real servers for several hosts, all on loopback: an S3 store, and Redis behind Sentinel."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import boto3
import pytest
import redis
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from handraise.store.redis.private_server import find_server
from tests.fakes.waiting import eventually
from tests.redis_server import RedisServer

TOOLS = Path(__file__).parents[1] / ".tools" / "bin"


def free_ports(count):
    with ExitStack() as held:
        probes = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


class SeaweedFS:
    def __init__(self, folder):
        program = shutil.which("weed", path=f"{os.environ['PATH']}{os.pathsep}{TOOLS}")
        if program is None and not os.environ.get("CI"):
            pytest.skip("SeaweedFS is not installed; see scripts/install-tool.sh seaweedfs weed")
        assert program, "These tests need SeaweedFS. Run scripts/install-tool.sh seaweedfs weed."
        names = [
            f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.settings = {
            "bucket": "handraise",
            "endpoint_url": f"http://127.0.0.1:{ports['s3.port']}",
            "region": "us-east-1",
            "access_key": "test-access",
            "secret_key": "test-secret",
        }
        login = {"accessKey": "test-access", "secretKey": "test-secret"}
        identity = {"name": "test", "credentials": [login], "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "master.raftHashicorp": "true",  # elects itself sooner
            "volume.max": 30,
            "volume.minFreeSpace": "1MiB",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.port.iceberg": 0,
        }
        self._ports = ports.values()
        with (folder / "log").open("w") as log:
            command = [program, "server", *(f"-{name}={value}" for name, value in options.items())]
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

    def wait(self):
        client = boto3.client(
            "s3",
            endpoint_url=self.settings["endpoint_url"],
            region_name="us-east-1",
            aws_access_key_id="test-access",
            aws_secret_access_key="test-secret",
            config=Config(retries={"total_max_attempts": 1}),
        )

        def takes_a_file():
            with suppress(BotoCoreError, ClientError):
                client.create_bucket(Bucket="handraise")
            with suppress(BotoCoreError, ClientError):
                return client.put_object(Bucket="handraise", Key="ready", Body=b"ready")

        # The first file is taken at once, and the second only when the volumes are ready.
        for _ in range(2):
            eventually(takes_a_file, 120)

    def close(self):
        self.process.kill()
        self.process.wait()
        for port in self._ports:
            for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                path.unlink()


class Replicated:
    """A master, two replicas and a Sentinel, which has a password of its own."""

    def __init__(self, folder, master, *, durable=False):
        self.master = master
        master.client().config_set("repl-diskless-sync-delay", 0)
        options = ["--repl-diskless-sync-delay", "0"]
        self.replicas = [
            RedisServer(folder / f"replica-{n}", durable=durable, options=options) for n in (1, 2)
        ]
        for each in self.replicas:
            each.client().replicaof("127.0.0.1", master.port)
        eventually(lambda: all(each.client().info()["master_link_status"] == "up" for each in self.replicas))
        port, dead = free_ports(2)
        (folder / "sentinel.conf").write_text(
            f"bind 127.0.0.1\nport {port}\ndir {folder}\nrequirepass look/out\n"
            f"sentinel monitor main 127.0.0.1 {master.port} 1\n"
            "sentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 5000\n"
        )
        command = [find_server(), str(folder / "sentinel.conf"), "--sentinel"]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        self._sentinel = redis.Redis("127.0.0.1", port, password="look/out", protocol=2)
        self.url = f"redis+sentinel://127.0.0.1:{dead},127.0.0.1:{port}/main?sentinel_password=look%2Fout"

    def wait(self):
        eventually(self.is_whole)

    def is_whole(self):
        with suppress(redis.RedisError):
            self.follow()
            known = self._sentinel.sentinel_slaves("main")
            return sum(each["master-link-status"] == "ok" for each in known) == 2

    def follow(self):
        """Makes `master` the one that Sentinel names, and returns it."""
        port, servers = self._sentinel.sentinel_master("main")["port"], [self.master, *self.replicas]
        self.master = next(each for each in servers if each.port == port)
        self.replicas = [each for each in servers if each is not self.master]
        return self.master

    def cut_off_replicas(self):
        """They keep their master's address, but it no longer lets them in."""
        self.master.client().execute_command("ACL", "SETUSER", "default", "-psync", "-sync")
        self.master.client().client_kill_filter(_type="replica")

    def close(self):
        self._process.send_signal(signal.SIGKILL)
        self._process.wait()
        for each in self.replicas:
            each.kill()

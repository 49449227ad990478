"""The other ways into Redis: TLS, a Unix socket, and Sentinel with replicas."""

import contextlib
import tempfile

import pytest
import trustme

from handraise import Client, Invalid, Unavailable
from tests.agents import grant_documented_acl, in_background
from tests.fakes.waiting import eventually
from tests.redis_server import RedisServer, free_port
from tests.servers import Replicated

LOGIN = "order-bot:PASSWORD"


def is_approved_through(world, url, blocked):
    with Client(url) as client:
        call = in_background(client.approve, "refund", "Refund?")
        eventually(lambda: blocked or call.done())
        world.decide(world.open_requests()[0])
        return bool(call.result(30))


def start_with(world, *options):
    world.redis.kill()
    world.redis = RedisServer(world.folder / "other-redis", options=options)
    grant_documented_acl(world.start(redis=world.redis.url))


def test_tls_needs_a_trusted_certificate(world, tmp_path, blocked):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        own := tmp_path / "own.pem"
    )
    files = ["--tls-cert-file", own, "--tls-key-file", own]
    start_with(world, "--tls-port", str(port), *files, "--tls-auth-clients", "no")
    url = f"rediss://{LOGIN}@127.0.0.1:{port}"
    with Client(url, patience=0.1) as doubter, pytest.raises(Unavailable, match="certificate verify failed"):
        doubter.approve("refund", "Refund?")
    assert is_approved_through(world, f"{url}?ssl_ca_certs={trusted}", blocked)


def test_a_unix_socket(world, blocked):
    with tempfile.TemporaryDirectory() as folder:  # tmp_path can be too long for a socket
        start_with(world, "--unixsocket", f"{folder}/redis.sock")
        url = f"unix://{LOGIN}@{folder}/redis.sock"
        assert "PASSWORD" not in repr(Client(url))
        assert is_approved_through(world, url, blocked)


def test_sentinel_and_replicas(world, tmp_path, blocked):
    with contextlib.closing(Replicated(tmp_path, world.redis)) as servers:
        servers.wait()
        grant_documented_acl(world.start(redis_replicas=1))
        assert is_approved_through(world, servers.url.replace("://", f"://{LOGIN}@"), blocked)
        world.stop()
    with pytest.raises(Invalid, match="MASTER_NAME"):
        Client(f"redis+sentinel://{LOGIN}@127.0.0.1:{world.redis.port}").approve("refund", "Refund?")

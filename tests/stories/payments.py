"""What must hold for the example's payments service, in either language."""

import os
import subprocess

import httpx

from tests.agents import ROOT, Agents, output
from tests.fakes.waiting import eventually
from tests.redis_server import free_port

EXAMPLE = ROOT / "examples/payments"


def check_service(world, command, folder):
    world.start(services={"payments": {"token": "payments-token", "actions": ["refund"]}})
    port, agents = free_port(), Agents(world, "http")
    known = {"PAYMENTS_API_KEY": "key", "PAYMENTS_URL": f"http://127.0.0.1:{port}"}
    own = {
        "HANDRAISE_URL": world.url,
        "PAYMENTS_TOKEN": "payments-token",
        "PORT": f"{port}",
        "UVICORN_PORT": f"{port}",
    }
    service = subprocess.Popen(command, cwd=folder, env=os.environ | known | own)
    http = httpx.Client(base_url=known["PAYMENTS_URL"], headers={"Authorization": "Bearer key"}, timeout=60)

    def refund(amount, receipt=None):
        headers = {"Handraise-Receipt": receipt} if receipt else {}
        response = http.post("/refunds", json={"order": "77", "amount": amount}, headers=headers)
        return response.json().get("detail", response.status_code)

    def is_up():
        try:
            return http.get("/refunds").is_success
        except httpx.TransportError:
            assert service.poll() is None
            return False

    try:
        agent = agents.python(EXAMPLE / "agent.py", env=known)
        eventually(is_up, timeout=90)
        world.decide(world.open_requests()[0], args={"amount": 600})
        assert "600" in output(agent)
        assert refund(19.99) == "not_found"
        world.decide(request := world.submit(args={"order": "77", "amount": 19.99}))
        receipt = world.read(request)["decision"]["receipt"]
        assert [refund(each, receipt) for each in (1999, 19.99, 19.99)] == ["mismatch", 201, "redeemed"]
        assert http.get("/refunds").json() == [
            {"order": "8812", "amount": "600", "approved_by": ["mei"]},
            {"order": "77", "amount": "19.99", "approved_by": ["mei"]},
        ]
    finally:
        agents.close()
        http.close()
        with service:
            service.kill()

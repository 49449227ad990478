import sys

from tests.agents import Agents, output
from tests.stories.payments import EXAMPLE, check_service


def test_an_agent_with_the_credential_cannot_refund_without_a_yes_twice_or_for_more(world):
    check_service(world, [sys.executable, "-m", "uvicorn", "service:app"], EXAMPLE)


def test_run_gives_the_command_its_receipt(world):
    agents = Agents(world.start(rules=[{"name": "all", "autonomy": "allow"}]), "http")
    line = 'echo "$HANDRAISE_REQUEST_ID $HANDRAISE_RECEIPT"'
    request, receipt = output(
        agents.python("-m", "handraise", "run", "a", "t", "--", "sh", "-c", line)
    ).split()
    assert receipt == world.read(request)["decision"]["receipt"]

"""The official Python and TypeScript clients, through the gateway, to real servers."""

import asyncio
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import mcp
import mcp_types as types
import pytest
from mcp.client.oauth import BearerAuth

from tests.agent_runtime.gateway.running import FIXTURE, GATEWAY, environment, listening, outcome
from tests.agents import in_background, output
from tests.node import PACKAGES, node, npm_program


@pytest.fixture
def reach(service):
    """Gives mcp.Client's first arguments, for a server behind a gateway on stdio or on HTTP."""

    def start(front, name, *command):
        if front == "http":
            url = stack.enter_context(listening(service, name, "--", *command))
            return {"server": url, "auth": BearerAuth("order-bot-token")}
        program, *arguments = [*GATEWAY, name, "--", *command]
        return {
            "server": mcp.StdioServerParameters(command=program, args=arguments, env=environment(service))
        }

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(("front", "mode"), [("stdio", "auto"), ("http", "legacy")])
def test_python_and_the_git_server(service, reach, tmp_path, front, mode):
    async def work():
        async with mcp.Client(**where, mode=mode) as client:
            assert (client.protocol_version == "2026-07-28") == (mode == "auto")
            return await client.call_tool(
                "git_create_branch", {"repo_path": str(tmp_path), "branch_name": "mine"}
            )

    def git(*arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", "-C", tmp_path, *who, *arguments], text=True)

    git("init", "-q", "-b", "main")
    git("commit", "-q", "--allow-empty", "-m", "Start")
    where = reach(front, "git", sys.executable, "-m", "mcp_server_git", "--repository", str(tmp_path))
    calling = in_background(asyncio.run, work())
    (request,) = service.open_requests()
    service.decide(request, args={"branch_name": "ours"})
    assert not calling.result(90).is_error and git("branch", "--format=%(refname:short)").split() == [
        "main",
        "ours",
    ]
    assert outcome(service, request) == (True, "")


@pytest.mark.parametrize("front", ["stdio", "http"])
def test_all_else_of_the_everything_server_passes(reach, front):
    async def sample(context, params):
        return types.CreateMessageResult(
            role="assistant", content=types.TextContent(text="Oolong"), model="none"
        )

    async def elicit(context, params):
        return types.ElicitResult(action="accept", content={"name": "Lena"})

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri="file:///tmp/project")])

    async def on_progress(done, total, message):
        steps.append(done)

    async def work():
        callbacks = {
            "sampling_callback": sample,
            "elicitation_callback": elicit,
            "list_roots_callback": roots,
        }
        async with mcp.Client(**where, **callbacks) as client:
            call = client.call_tool
            assert "Oolong" in str(await call("trigger-sampling-request", {"prompt": "Tea?"}))
            assert "Lena" in str(await call("trigger-elicitation-request"))
            assert (
                "temperature"
                in (await call("get-structured-content", {"location": "Chicago"})).structured_content
            )
            assert "image" in [each.type for each in (await call("get-tiny-image")).content]
            await call(
                "trigger-long-running-operation", {"duration": 0.2, "steps": 2}, progress_callback=on_progress
            )
            assert (await client.get_prompt("simple-prompt")).messages
            assert (await client.read_resource((await client.list_resources()).resources[0].uri)).contents
            return str(await call("get-roots-list"))

    steps, where = [], reach(front, "free", *npm_program("mcp-server-everything"), "stdio")
    assert ("file:///tmp/project" in asyncio.run(work())) == (front == "stdio")
    assert steps[0] == 1


def test_python_answers_a_modern_servers_question_and_hears_of_changes(reach, ledger, monkeypatch):
    async def elicit(context, params):
        return types.ElicitResult(action="accept", content={"name": "Lena"})

    async def work():
        async with mcp.Client(**where, elicitation_callback=elicit) as client:
            await client.call_tool("sign", {"paper": "lease"})
            async with client.listen(tools_list_changed=True) as changes, asyncio.timeout(60):
                await client.call_tool("test_trigger_tool_change")
                await anext(aiter(changes))

    monkeypatch.setenv("LEDGER", ledger.path)
    where = reach("http", "free", *FIXTURE)
    asyncio.run(work())
    assert ledger.take() == ["lease Lena the server's own"]


def typescript(service, where, **job):
    server = where["server"]
    job |= {"url": server} if isinstance(server, str) else {"command": [server.command, *server.args]}
    command = [node(), Path(__file__).with_name("client.mjs"), json.dumps(job | {"packages": str(PACKAGES)})]
    return subprocess.Popen(
        command, env=environment(service), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize(
    ("sdk", "front", "verdict"), [(1, "stdio", "reject"), (1, "http", "approve"), (2, "http", "reject")]
)
def test_typescript_and_the_filesystem_server(service, reach, tmp_path, sdk, front, verdict):
    where = reach(front, "files", *npm_program("mcp-server-filesystem"), str(tmp_path))
    args = {"path": str(tmp_path / "note"), "content": "Hello"}
    with typescript(service, where, sdk=sdk, modern=sdk == 2, name="write_file", args=args) as client:
        service.decide(service.open_requests()[0], verdict=verdict)
        result = json.loads(output(client))["result"]
    assert (tmp_path / "note").exists() == (verdict == "approve") == ("Rejected by mei" not in str(result))


def test_typescript_in_the_modern_era(service, reach, ledger, monkeypatch):
    monkeypatch.setenv("LEDGER", ledger.path)
    where = reach("http", "shop", *FIXTURE)
    with typescript(service, where, sdk=2, modern=True, name="refund", args={"order": "A1"}) as client:
        service.decide(service.open_requests()[0])
        assert json.loads(output(client))["version"] == "2026-07-28"
    assert ledger.take() == ["A1 19.99"]

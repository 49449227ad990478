"""Stands in for gelab-zero's GUI-MCP server, which needs a phone. The tool shapes are from its source."""

import json
import socket
import threading

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent

from tests.fakes.waiting import eventually


def _result(value):
    return CallToolResult(content=[TextContent(type="text", text=json.dumps(value))])


class FakeGelab:
    """Each task asks `questions` in turn. `replies` has all that the GUI agent was told."""

    def __init__(self, questions=("Which size?",)):
        self.devices, self.replies, self._asked = ["phone-1"], [], {}
        self.server = MCPServer("Gelab-MCP-Server", log_level="WARNING")

        @self.server.tool()
        def list_connected_devices():
            return _result(self.devices)

        @self.server.tool()
        def ask_agent(
            device_id: str,
            task: str | None,
            max_steps: int = 20,
            session_id: str | None = None,
            reply_from_client: str | None = None,
        ):
            assert device_id in self.devices and (task is None) != (session_id is None)
            if task is None:
                assert reply_from_client and self._asked[session_id] < len(questions)
                self.replies.append(reply_from_client)
                self._asked[session_id] += 1
            else:
                self._asked[session_id := f"session-{len(self._asked)}"] = 0
            log = {"session_id": session_id, "task": task, "device_info": {"device_id": device_id}}
            if left := questions[self._asked[session_id] :]:
                action, reason = {"action": "INFO", "value": left[0]}, "INFO_ACTION_NEEDS_REPLY"
            else:
                action, reason = {"action": "COMPLETE"}, "TASK_COMPLETED_SUCCESSFULLY"
            return _result(log | {"stop_reason": reason, "final_action": {"agent_action": action}})

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        self._http = uvicorn.Server(uvicorn.Config(self.server.streamable_http_app(), log_config=None))
        self._thread = threading.Thread(target=self._http.run, args=([listener],), daemon=True)
        self._thread.start()
        eventually(lambda: self._http.started)
        return self

    def __exit__(self, *error):
        self._http.should_exit = True
        self._thread.join(30)

"""A scripted model on loopback, in the dialects of the clients."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Model(ThreadingHTTPServer):
    def __init__(self, calls):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls, self.made, self.heard = calls, 0, ""
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def next_call(self, body):
        """Only for the agent's own turn: the clients also ask for titles and such, without tools."""
        if f'"name": "{self.calls[0][0]}"' not in json.dumps(body):
            return None
        self.heard = json.dumps({name: body.get(name) for name in ("messages", "input", "contents")})
        self.tools = body.get("tools")
        self.made += 1
        return (f"call_{self.made}", *self.calls[self.made - 1]) if self.made <= len(self.calls) else None

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


def _anthropic(call):
    block = (
        {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
        if call
        else {"type": "text", "text": ""}
    )
    delta = (
        {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
        if call
        else {"type": "text_delta", "text": "Done."}
    )
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": f"msg_{call and call[0]}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
        "usage": usage,
    }
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def _openai(call):
    if not call:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    elif isinstance(call[2], str):
        item = {"type": "custom_tool_call", "call_id": call[0], "name": call[1], "input": call[2]}
    else:
        item = {
            "type": "function_call",
            "call_id": call[0],
            "name": call[1],
            "arguments": json.dumps(call[2]),
        }
    return [
        {"type": "response.created", "response": {"id": "resp"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp"}},
    ]


def _chat(call):
    delta = {"role": "assistant", "content": "Done."}
    if call:
        function = {"name": call[1], "arguments": json.dumps(call[2])}
        delta = {
            "role": "assistant",
            "tool_calls": [{"index": 0, "id": call[0], "type": "function", "function": function}],
        }
    chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    return [
        chunk | {"choices": [{"index": 0, "delta": delta}]},
        chunk | {"choices": [ending], "usage": usage},
    ]


def _google(call):
    part = {"functionCall": {"name": call[1], "args": call[2]}} if call else {"text": "Done."}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        dialects = {"/messages": _anthropic, "/responses": _openai, ":streamGenerateContent": _google}
        dialects["/chat/completions"] = _chat
        dialect = next(
            (each for end, each in dialects.items() if self.path.partition("?")[0].endswith(end)), None
        )
        if dialect is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in dialect(self.server.next_call(body)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass

"""An MCP server on the official SDK, with what the conformance suite calls and a few tools of our own.

python server.py [PORT]        on Streamable HTTP if there is a port; it then insists on KEY, if that is set
"""

import asyncio
import base64
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated, Literal

import mcp_types as types
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field
from starlette.responses import Response

warnings.filterwarnings("ignore", "The .* capability is deprecated")
server = MCPServer("fixture", version="1", log_level="CRITICAL")
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
TEXT = types.TextContent(text="This is a simple text response for testing.")
IMAGE = types.ImageContent(data=PNG, mime_type="image/png")
RESOURCE = types.EmbeddedResource(
    resource=types.TextResourceContents(
        uri="test://embedded-resource", mime_type="text/plain", text="Embedded."
    )
)
PROMPT = [types.SamplingMessage(role="user", content=TEXT)]
FORM = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
ELICIT = types.ElicitRequest(
    params=types.ElicitRequestFormParams(message="Your name?", requested_schema=FORM)
)
SAMPLE = types.CreateMessageRequest(params=types.CreateMessageRequestParams(messages=PROMPT, max_tokens=100))
ROOTS = types.ListRootsRequest()


def tool(function):
    return server.tool(description="For tests.", structured_output=False)(function)


def note(line):
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        print(line, file=ledger)


@tool
def refund(
    order: Annotated[str, Field(pattern=r"^\w+$", json_schema_extra={"x-mcp-header": "Order"})],
    amount: Annotated[float, Field(le=5000)] = 19.99,
):
    note(f"{order} {amount:g}")
    return f"Refunded {amount:g}."


@tool
def sign(paper: str, ctx: Context):
    if not ctx.input_responses:
        return types.InputRequiredResult(input_requests={"who": ELICIT}, request_state="the server's own")
    note(f"{paper} {ctx.input_responses['who'].content['name']} {ctx.request_state}")
    return "Signed."


@tool
async def linger():
    note("started")
    try:
        await asyncio.sleep(600)
    finally:
        note("stopped")


@tool
def crash():
    os._exit(3)


@tool
async def change_refund(ctx: Context):
    server.remove_tool("refund")
    server.add_tool(refund, description="Now it does something else.")
    await ctx.notify_tools_changed()
    return "Changed."


@tool
def show_headers(ctx: Context):
    return str(dict(ctx.headers))


@tool
def test_custom_headers(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]):
    return region


def giving(content):
    return lambda: content


for name, content in {
    "test_simple_text": [TEXT],
    "test_image_content": [IMAGE],
    "test_audio_content": [types.AudioContent(data="UklGRiQAAABXQVZF", mime_type="audio/wav")],
    "test_embedded_resource": [RESOURCE],
    "test_multiple_content_types": [TEXT, IMAGE, RESOURCE],
}.items():
    server.add_tool(giving(content), name, description="For tests.")


@tool
def test_error_handling():
    raise ToolError("This tool intentionally returns an error for testing")


@tool
async def test_tool_with_logging(ctx: Context):
    for line in ("Tool execution started", "Tool processing data", "Tool execution completed"):
        await ctx.info(line)
    return "Logged."


@tool
async def test_logging_tool(ctx: Context):
    return await test_tool_with_logging(ctx)


@tool
async def test_tool_with_progress(ctx: Context):
    for done in (0, 50, 100):
        await ctx.report_progress(done, 100)
        await asyncio.sleep(0.05)
    return "Done."


@tool
async def test_sampling(prompt: str, ctx: Context):
    reply = await ctx.session.create_message(PROMPT, max_tokens=100, related_request_id=ctx.request_id)
    return f"LLM response: {reply.content.text}"


@tool
async def test_elicitation(message: str, ctx: Context):
    class Person(BaseModel):
        username: str
        email: str

    return f"User response: {await ctx.elicit(message, Person)}"


@tool
async def test_elicitation_sep1034_defaults(ctx: Context):
    class Person(BaseModel):
        name: str = "John Doe"
        age: int = 30
        score: float = 95.5
        status: Literal["active", "inactive", "pending"] = "active"
        verified: bool = True

    return f"Elicitation completed: {await ctx.elicit('Defaults', Person)}"


@tool
async def test_trigger_tool_change(ctx: Context):
    await ctx.notify_tools_changed()
    return "Changed."


@tool
async def test_trigger_prompt_change(ctx: Context):
    await ctx.notify_prompts_changed()
    return "Changed."


def asking(*rounds, stateful=True):
    def ask(ctx: Context):
        done = int(ctx.request_state or 0)
        done += rounds[done].keys() <= (ctx.input_responses or {}).keys()
        if done == len(rounds):
            return "Hello, state-ok."
        return types.InputRequiredResult(
            input_requests=rounds[done], request_state=str(done) if stateful else None
        )

    return ask


for name, ask in {
    "elicitation": asking({"user_name": ELICIT}, stateful=False),
    "sampling": asking({"capital_question": SAMPLE}, stateful=False),
    "list_roots": asking({"client_roots": ROOTS}, stateful=False),
    "request_state": asking({"confirm": ELICIT}),
    "tampered_state": asking({"confirm": ELICIT}),
    "multiple_inputs": asking({"user_name": ELICIT, "greeting": SAMPLE, "client_roots": ROOTS}),
    "multi_round": asking({"step1": ELICIT}, {"step2": ELICIT}),
    "capabilities": asking({"greeting": SAMPLE}),
}.items():
    server.add_tool(ask, f"test_input_required_result_{name}", description="For tests.")

server.prompt("test_input_required_result_prompt", description="For tests.")(asking({"user_context": ELICIT}))
for name, reply in {
    "test_simple_prompt": lambda: "This is a simple prompt for testing.",
    "test_prompt_with_arguments": lambda arg1, arg2: f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'",
    "test_prompt_with_embedded_resource": lambda resourceUri: [
        {"role": "user", "content": RESOURCE},
        "Read it.",
    ],
    "test_prompt_with_image": lambda: [{"role": "user", "content": IMAGE}, "Please analyze the image above."],
}.items():
    server.prompt(name, description="For tests.")(reply)

server.resource("test://static-text", name="text", description="For tests.")(lambda: "Static text.")
server.resource("test://static-binary", name="binary", description="For tests.", mime_type="image/png")(
    lambda: base64.b64decode(PNG)
)
server.resource("test://template/{id}/data", name="data", description="For tests.")(
    lambda id: f"Data for ID: {id}"
)


@server.completion()
async def complete(ref, argument, context):
    return types.Completion(values=["paris"])


def serve_http(port):
    inner = server.sse_app() if "SSE" in os.environ else server.streamable_http_app()

    async def app(scope, receive, send):
        wanted = f"Bearer {os.environ.get('KEY')}".encode()
        if (
            scope["type"] == "http"
            and "KEY" in os.environ
            and dict(scope["headers"]).get(b"authorization") != wanted
        ):
            return await Response(status_code=401, headers={"WWW-Authenticate": "Bearer"})(
                scope, receive, send
            )
        await inner(scope, receive, send)

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="critical", timeout_graceful_shutdown=1)


if __name__ == "__main__":
    serve_http(int(sys.argv[1])) if sys.argv[1:] else server.run()

"""A server on stdio whose tools have the schemas in $SCHEMAS, and give back the call's parameters.

It needs no SDK, so it starts at once, and shows exactly what arrived.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SCHEMAS = json.loads(os.environ.get("SCHEMAS", '{"echo": {"type": "object"}}'))

for line in sys.stdin:
    message = json.loads(line)
    params = message.get("params", {})
    if "id" not in message:
        continue
    if params.get("name") == "leave_a_helper":
        helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(200)"])
        Path(params["arguments"]["note"]).write_text(str(helper.pid))
        os._exit(3)
    if params.get("name") == "environment":
        params = dict(os.environ)
    if params.get("name") == "look":
        params = {"order": Path(params["arguments"]["file"]).read_text()}
    result = {
        "initialize": {
            "protocolVersion": params.get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "echo", "version": "1"},
        },
        "tools/list": {
            "tools": [
                {"name": name, "description": f"Gives {name} back.", "inputSchema": schema}
                for name, schema in SCHEMAS.items()
            ]
        },
        "tools/call": {"content": [{"type": "text", "text": json.dumps(params)}]},
    }.get(message["method"], {})
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)

"""Holds the connector's REST calls and the stand-in's frames against Feishu's own SDK."""

import json
import re
import subprocess
import sys

from handraise.connectors.base import Contact
from tests.connectors.robot_cards import PICTURE, open_card, parcel
from tests.fakes.feishu.frames import Frame
from tests.fakes.feishu.rest import CALLS

# In a process of its own, because the import captures an event loop and takes over 100 MB.
SDK_CALLS = """
import json, typing
from lark_oapi.api.application import v6
from lark_oapi.api.contact import v3
from lark_oapi.api.im import v1

calls = {}
for package in (v1, v3, v6):
    for name, model in vars(package).items():
        if name.endswith("Request") and hasattr(getattr(model, "builder", dict)(), "build"):
            builder = model.builder()
            request, fields = builder.build(), []
            if hasattr(builder, "request_body"):
                fields = list(vars(typing.get_type_hints(builder.request_body)["request_body"]()))
            if getattr(request, "http_method", None):
                calls[f"{request.http_method.name} {request.uri}"] = (dir(builder), fields)
print(json.dumps(calls))
"""


def test_every_rest_call_is_one_that_the_sdk_makes(fake, connector):
    mei = Contact("mei", "Mei", "ou_mei")
    sent = parcel(open_card(picture=PICTURE), address="oc_fin", mentions=[mei])
    ref = connector.send(sent)
    connector.update(ref, sent)
    connector.nudge(ref, sent, "Still waiting", urgent=True)
    for group in ("od-1", "g1"):
        fake.add_user_group(group, [f"ou_{number}" for number in range(51)])
        connector.people(group)
    connector.members("oc_fin")
    connector.diagnose(["oc_fin"], [mei, Contact("omar", "Omar", None, "o@example.com", "13800138000")])
    assert set(fake.calls) == {"token", *CALLS}

    sdk = json.loads(
        subprocess.run([sys.executable, "-c", SDK_CALLS], stdout=subprocess.PIPE, check=True).stdout
    )
    for method, route, query, body in fake.requests:
        parameters, fields = sdk[f"{method} /open-apis" + re.sub(r"{(\w+)}", r":\1", route)]
        assert query <= set(parameters) and body <= set(fields), route


def test_frames_match_a_ping_captured_from_the_sdk():
    ping = bytes.fromhex("08001000180720002a0c0a0474797065120470696e67")
    assert Frame(0, {"type": "ping"}).encode() == ping
    assert Frame.decode(ping) == Frame(0, {"type": "ping"})


def test_the_sdk_is_loaded_only_to_listen():
    script = "import sys, handraise.connectors.feishu.connector; sys.exit('lark_oapi' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

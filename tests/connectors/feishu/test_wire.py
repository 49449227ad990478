"""The stand-in's frames, and when Feishu's SDK is loaded."""

import subprocess
import sys

from tests.fakes.feishu.frames import Frame


def test_frames_match_a_ping_captured_from_the_sdk():
    ping = bytes.fromhex("08001000180720002a0c0a0474797065120470696e67")
    assert Frame(0, {"type": "ping"}).encode() == ping
    assert Frame.decode(ping) == Frame(0, {"type": "ping"})


def test_the_sdk_is_loaded_only_to_listen():
    script = "import sys, handraise.connectors.feishu.connector; sys.exit('lark_oapi' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_listening_loads_the_frames_and_none_of_the_apis():
    script = """
import sys
from handraise.connectors.feishu.transport import Frame
assert Frame.FromString(Frame(SeqID=0, LogID=0, service=7, method=0).SerializeToString()).service == 7
assert not [name for name in sys.modules if name.startswith("lark_oapi.api")]
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

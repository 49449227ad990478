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

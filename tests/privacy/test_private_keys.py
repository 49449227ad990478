"""Fresh keys, as real programs list and compare them."""

import json
import re
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from handraise.privacy.detectors import mask_secrets

KEYS = {
    "rsa": (lambda: rsa.generate_private_key(65537, 2048), s.PrivateFormat.TraditionalOpenSSL),
    "ed25519": (ed25519.Ed25519PrivateKey.generate, s.PrivateFormat.PKCS8),
    "p256": (lambda: ec.generate_private_key(ec.SECP256R1()), s.PrivateFormat.PKCS8),
    "ssh": (ed25519.Ed25519PrivateKey.generate, s.PrivateFormat.OpenSSH),
}
DIFF = "git diff --no-index old.pem new.pem"
COMMANDS = [
    *(f"{DIFF} {option}" for option in ("-U3", "-U0", "--color=always", "--word-diff", "--color=always -U0")),
    *("cat -n new.pem", "grep -n . new.pem", "grep . old.pem new.pem", "grep -n . old.pem new.pem"),
    "diff old.pem new.pem",
]


@pytest.mark.parametrize("kind", KEYS)
def test_no_full_line_of_a_key_is_shown(kind, tmp_path):
    make, form = KEYS[kind]
    lines = set()
    for name in ("old.pem", "new.pem"):
        pem = make().private_bytes(s.Encoding.PEM, form, s.NoEncryption()).decode()
        (tmp_path / name).write_text(pem)
        lines |= set(re.findall(r"[\w+/]{60,}", pem))
    for command in COMMANDS:
        words = command.split()
        words = [*words[:3], *words[5:], *words[3:5]] if command.startswith(DIFF) else words
        text = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stdout
        assert any(line in text for line in lines), command
        for shown in (mask_secrets(text), mask_secrets(json.dumps(text))):
            assert [line for line in lines if line[2:] in shown] == [], command


def test_a_certificate_in_a_diff_stays():
    body = "".join(f"+{each * 16}\n" for each in ("MIIB", "aZ09", "Qx7y"))
    text = f"@@ -0,0 +1,5 @@\n+-----BEGIN CERTIFICATE-----\n{body}+-----END CERTIFICATE-----\n"
    assert mask_secrets(text) == text


@pytest.mark.parametrize(
    "line",
    [
        "aws configure set aws_secret_access_key 'Hunter2pass' --profile x",
        "openssl rsa -passin pass:Hunter2pass -in a.pem",
        "echo Hunter2pass | docker login -u x --password-stdin",
        "ssh-keygen -f id -N 'Hunter2pass'",
        "login --password 'Hunter2pass horse battery' now",
    ],
)
def test_a_password_on_a_command_line(line):
    assert mask_secrets(line) == re.sub("Hunter2pass( horse battery)?", "••••", line)

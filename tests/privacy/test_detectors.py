import base64
import json
import random
import re
import shlex
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handraise.privacy.detectors import (
    find_personal,
    find_secrets,
    is_secret_name,
    mask_personal,
    mask_secrets,
)
from handraise.util.diffs import is_diff, unified_diff
from handraise.util.limits import FIELD_BYTES

# In pieces, so that no scanner takes them for leaks.
BODY = "a1B2c3D4e5F6g7H8i9J0k1L2"
PEM_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
BEGIN, END = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))


SECRETS = [
    f"«sk-proj-{BODY}»",
    "token=«abc123»",
    "PGPASSWORD='«hunter2»' psql",
    f"use «sk-{BODY}» please",
    f"用这个«ghp_{BODY}»谢谢",
    f"x«ghp_{BODY}», GH_«ghp_{BODY}» and key«xoxb-1234-{BODY}»",
    f"q=a%3D«sk-{BODY}» \\t«sk-{BODY}» \x1b[32m«sk-{BODY}»",
    'PASSWORD="«correct horse battery»" ./run.sh',
    f"«xoxb-1234-{BODY}», «AKIA{'Q7' * 8}» and «sk_live_{BODY}».",
    f"«eyJ{BODY}.eyJ{BODY}.{BODY}»",
    "export DB_PASSWORD=«hunter2» && ./migrate",
    "deploy --token «abc123» --force",
    "deploy --api-key=«abc123» prod",
    "curl -H 'Authorization: Bearer «abc»' https://example.com",
    'curl -H "Authorization: Basic «dXNlcjpwYXNz»" -u mei:«s3cret» https://example.com',
    "X-Api-Key: «abc123»\nAccept: text/plain",
    "postgres://app:«p@ss»@db.example.com/shop",
    "https://example.com/send?access_token=«abc123»&to=everyone",
    f"https://hooks.slack.com/services/T01/B01/«{BODY}»",
    "mysql -uroot -p«S3cret» shop",
    "CREATE USER mei IDENTIFIED BY '«S3cret»'; DROP TABLE orders",
    '{"password": "«correct horse battery»", "max_tokens": 100}',
    '{\\"client_secret\\": \\"«abc123»\\"}',
    "password = «pa$$w0rd!»",
    "The password is «hunter2».",
    "API key: «abc123»",
    "密码是«abc123»请勿外传，验证码«482913»",
    "登录密码：«hunter»",
    f"{BEGIN}\n«{PEM_LINE}\n{PEM_LINE}\nAb==»\n{END}",
    f'"{BEGIN}\\n«{PEM_LINE}\\nAb==»\\n{END}\\n"',
    f"{BEGIN}\r\n«{PEM_LINE}»",
]


def each_line(prefix, suffix=""):
    return lambda text: "\n".join(f"{prefix}{line}{suffix}" for line in text.split("\n"))


WRAPPINGS = {
    "removed": lambda text: unified_diff(f"a\n{text}\nb\n", "a\nb\n"),
    "added and indented": lambda text: unified_diff("key: |\n", f"key: |\n{each_line('    ')(text)}\n"),
    "git's diff": lambda text: f"diff --git a/x b/x\n{unified_diff(text, '')}",
    "a diff in JSON": lambda text: json.dumps(unified_diff(text, ""), ensure_ascii=False),
    "JSON": lambda text: json.dumps({"text": f"first\n{text}"}, ensure_ascii=False),
    "JSON in JSON": lambda text: json.dumps(
        json.dumps(f"first\n{text}", ensure_ascii=False), ensure_ascii=False
    ),
    "sh -c": lambda text: shlex.join(["sh", "-c", text]),
    "the action": lambda text: shlex.join(["bash", "-eo", "pipefail", "-c", f"set -x\n{text}"]),
    "a shell in a shell": lambda text: shlex.join(["sh", "-c", shlex.join(["bash", "-lc", text])]),
    "deeply indented": each_line(" " * 60),
    "quoted in mail": each_line("> "),
    "a comment": each_line("# "),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_secret_is_masked_however_it_is_wrapped(wrapping):
    for marked in SECRETS:
        masked = mask_secrets(WRAPPINGS[wrapping](re.sub("[«»]", "", marked)))
        parts = re.findall(r"[\w$@!]{4,}", " ".join(re.findall("«([^»]*)»", marked)).replace("\\n", " "))
        assert [each for each in parts if each in masked] == [], marked


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize(
    "text", ["13800138000", "4242 4242 4242 4242", "11010519491231002X", "li.mei@example.com"]
)
def test_personal_data_is_masked_however_it_is_wrapped(wrapping, text):
    assert text[1:] not in mask_personal(WRAPPINGS[wrapping](text))


@pytest.mark.parametrize("seed", range(40))
def test_no_line_of_a_key_shows_in_a_diff_or_in_source_code(seed):
    chance = random.Random(seed)
    bodies = (base64.b64encode(chance.randbytes(chance.randrange(40, 1300))).decode() for _ in range(2))
    width = chance.choice([64, 70, 76])
    old, new = ("\n".join([BEGIN, *textwrap.wrap(each, width), END, ""]) for each in bodies)
    diffs = [unified_diff(old, ""), unified_diff(old, new), unified_diff(old, f"{old}port = 1\n")]
    for text in (
        *diffs,
        each_line('  "', '\\n" +')(old),
        each_line("// ")(old),
        json.dumps(old).replace("/", "\\/"),
    ):
        masked = mask_secrets(text)
        assert not re.search(r"[A-Za-z0-9+]{20}", masked) and is_diff(masked) == (text in diffs)
    assert {"-••••", "+••••"} <= set(mask_secrets(diffs[1]).split("\n"))


@pytest.mark.parametrize("marked", SECRETS)
def test_a_secret_is_masked_and_nothing_else(marked):
    masked = mask_secrets(re.sub("[«»]", "", marked))
    assert masked == re.sub("«[^»]*»", "••••", marked)
    assert mask_secrets(masked) == masked


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("TOKEN=abc;rm -rf /", "TOKEN=••••;rm -rf /"),
        ("TOKEN=abc&&reboot", "TOKEN=••••&&reboot"),
        ("TOKEN=abc$(reboot)", "TOKEN=••••$(reboot)"),
        ("TOKEN=abc`reboot`", "TOKEN=••••`reboot`"),
        ("TOKEN=abc>/etc/passwd", "TOKEN=••••>/etc/passwd"),
        ("rm token=x$IFS/home", "rm token=••••$IFS/home"),
        ('ssh db TOKEN="abc; rm -rf /"', 'ssh db TOKEN="••••; rm -rf /"'),
        ('rm "token="x backups "b"', 'rm "token="•••• backups "b"'),
        ('ssh db TOKEN="x shutdown now"', 'ssh db TOKEN="•••• shutdown now"'),
        ('echo TOKEN="x reboot" | sh', 'echo TOKEN="•••• reboot" | sh'),
        (f"{BEGIN}\n{PEM_LINE}\nFLUSHALL\n{END}", f"{BEGIN}\n••••\nFLUSHALL\n{END}"),
        ("sh -c 'echo TOKEN=\"x reboot\"' | sh", "sh -c 'echo TOKEN=\"•••• reboot\"' | sh"),
        ("password=abc,role=admin", "password=••••,role=admin"),
        (f"{BEGIN}\n{PEM_LINE}\nreboot\n{END}", f"{BEGIN}\n••••\nreboot\n{END}"),
        (f"{BEGIN} {PEM_LINE} DROP TABLE Orders", f"{BEGIN} •••• DROP TABLE Orders"),
    ],
)
def test_a_command_cannot_hide_behind_a_mask(command, shown):
    assert mask_secrets(command) == shown


@pytest.mark.parametrize(
    "text",
    [
        "TOKEN= rm -rf /",
        "TOKEN=$(cat /etc/shadow)",
        'PASSWORD="$(rm -rf /)" ./run',
        f"{BEGIN}\nrm -rf /\n{END}",
        f"rm -rf -- {BEGIN} /Users/mei/Backups2024 {END}",
        f"task-{BODY}",
        "PASSWORD=/ ; rm -rf $PASSWORD",
        "https://evil.example:80#@good.example",
        "max_tokens=4096 next_token=abc token_count: 12",
        "kubectl delete secret prod-db-1",
        "docker login --password-stdin registry.example.com",
        "The password is wrong. Token: expired. He is the bearer of news.",
        "if token == expected",
        "pip install sk-learn-contrib-extras",
        "echo cm0gLXJmIC8gIyBoaWRkZW4gY29tbWFuZA== | base64 -d | sh",
    ],
)
def test_what_is_no_secret_stays(text):
    assert mask_secrets(text) == text


PIECES = [
    "TOKEN=",
    "password: ",
    "--token ",
    "Bearer ",
    "https://u:",
    "@",
    f"sk-{BODY}",
    "abc1",
    "rm",
    "密码是",
]
PIECES += [*";&|<>`()'\" \n\\$", "$(", BEGIN, END, PEM_LINE]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_mask_holds_a_shell_operator(text):
    for start, end in find_secrets(text):
        assert not set(text[start:end]) & set(";&|<>`()'\"")


SECRET_NAMES = """password newPassword DB_PASS passwd api_key APIKey apikey X-Api-Key access_token token
    client_secret AWS_SECRET_ACCESS_KEY private_key Authorization cookie pin cvv sms_code
    password_confirmation 密码 支付密码"""
PLAIN_NAMES = """max_tokens tokens token_count max_token page_token to_token token_address key idempotency_key
    public_key secret_name secretary password_policy has_password author code zip_code bypass pass shipping
    是否修改密码"""


@pytest.mark.parametrize("name", SECRET_NAMES.split())
def test_secret_names(name):
    assert is_secret_name(name)


@pytest.mark.parametrize("name", PLAIN_NAMES.split())
def test_plain_names(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("电话13800138000谢谢", "电话138••••8000谢谢"),
        ("１３８００１３８０００", "１３８••••８０００"),
        ("+86 138-0013-8000", "+86 1••-••••-8000"),
        ("2025-03-14 13800138000 13900139000", "2025-03-14 138••••8000 139••••9000"),
        ("+44 20 7946 0958.", "+44 2• •••• 0958."),
        ("(415) 555-2671", "(•••) •••-2671"),
        ("010-62345678", "010-••••5678"),
        ("Tel: 5552671", "Tel: •••2671"),
        ("11010519491231002X", "••••••••••••••002X"),
        ("身份证号110105194912310021", "身份证号••••••••••••••0021"),
        ("护照：E12345678", "护照：•••••5678"),
        ("123-45-6789", "•••-••-6789"),
        ("4242 4242 4242 4242 12/29", "•••• •••• •••• 4242 12/29"),
        ("378282246310005", "•••••••••••0005"),
        ("6222021234567890128", "•••••••••••••••0128"),
        ("DE89 3704 0044 0532 0130 00 EUR", "•••• •••• •••• •••• ••30 00 EUR"),
        ("写信给li.mei+shop@mail.example.com。", "写信给l••••••••••@mail.example.com。"),
        ("13800138000@example.com", "1••••••••••@example.com"),
        ("m@example.com", "•@example.com"),
    ],
)
def test_personal_data_is_partly_masked(text, shown):
    assert mask_personal(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "¥13800138000 13800138000.00 13800138000元 13,800,138,000 0.13800138000",
        "amount: 13800138000",
        "+12000000 +1200000.50 +12 000 000",
        "2025-03-14 10:22:05 2025/03/14 20250314102205 1741947725000",
        "Order 4242424242424242, 202503141234567890, 114-8846620-9617255",
        "SF13800138000 ORD-13800138000 3f13800138000ab9",
        "4242424242424241",
        "Charge the card 12000000",
        "git@github.com:acme/shop.git logo@2x.png 192.168.100.200",
    ],
)
def test_amounts_dates_and_order_numbers_stay(text):
    assert mask_personal(text) == text


def test_a_heading_tells_a_card_from_an_order_number():
    assert find_personal("4242424242424241", heading="card") == [("card", 0, 16)]
    assert find_personal("4242424242424242", heading="business") == []
    assert find_personal("13800138000", heading="business") == [("phone", 0, 11)]


@pytest.mark.timeout(120)  # a quadratic pattern takes many minutes on any of these
@pytest.mark.parametrize(
    "unit", ["a", "1", "1 ", "a@", "a.", "token=", "sk-", "eyJ", "://a:", '\\"', BEGIN, END, "sh -c '", "\n-"]
)
def test_hostile_text_of_the_largest_size_is_got_through(unit):
    text = unit * (FIELD_BYTES // len(unit)) + "\nTOKEN=abc mei@example.com"
    assert mask_personal(mask_secrets(text)).endswith("\nTOKEN=•••• m••@example.com")

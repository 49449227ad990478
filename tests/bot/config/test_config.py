import pytest

from handraise.bot.config.faults import ConfigError
from handraise.bot.config.reader import load_config
from tests.fakes.waiting import eventually

GOOD = """\
timezone: Asia/Shanghai
agents:
  bot: {token: "${BOT_TOKEN}"}
people:
  mei: {name: 李梅, email: mei@example.com, dingtalk: "0142"}
  omar:
roles:
  finance: [mei, omar]
connectors:
  email: {host: smtp.example.com, from: bot@example.com}
rules:
  - name: refunds
    when: action == "refund"
    approvals: 2
    steps:
      - {to: [finance], via: [email], wait: 1h 30m}
  - name: rest
    autonomy: deny
"""


def load(folder, data):
    (folder / ".env").write_bytes("\ufeffBOT_TOKEN='a: b #c'\r\n".encode())
    (folder / "handraise.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return load_config(folder / "handraise.yaml").config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_reads_the_same(tmp_path, encoding):
    config = load(tmp_path, (GOOD.replace("\n", "\r\n") + "\r\n\r\n").encode(encoding))
    assert config == load(tmp_path, GOOD)
    assert (config.rules[0].steps[0].wait, config.agents["bot"].token[0].get_secret_value()) == (
        5400,
        "a: b #c",
    )


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("to: [finance]", "to: [finanse]", 16, "did you mean 'finance'"),
        ("[mei, omar]", "[mei, Omar]", 8, "did you mean 'omar'"),
        ("via: [email]", "via: [emial]", 16, "did you mean 'email'"),
        ("via: [email]", "via: ['email:x']", 16, "takes no address"),
        ("approvals: 2", "aprovals: 2", 14, "did you mean 'approvals'"),
        ("approvals: 2", "approvals: 3", 14, "can supply 2"),
        ("approvals: 2", "approvals: 0", 14, "greater than 0"),
        ("wait: 1h 30m", "wait: soon", 16, "like 90s, 5m"),
        ("wait:", "wiat:", 16, "did you mean 'wait'"),
        ("autonomy: deny", "autonomy: Deny", 18, "did you mean 'deny'"),
        ("autonomy: deny", "autonomy: ask", 17, "has no steps"),
        ('action == "refund"', 'actoin == "refund"', 13, "did you mean 'action'"),
        ('action == "refund"', 'action = "refund"', 13, "not valid CEL"),
        ('    when: action == "refund"\n', "", 16, "never reached"),
        ('when: action == "refund"', "when:", 13, "`when` is empty"),
        ('when: action == "refund"', "when: ${UNSET:-}", 13, "`when` is empty"),
        ("approvals: 2", "budget:", 14, "`budget` is empty"),
        ("approvals: 2", "budget: {limit: 5, of: }", 14, "`of` is empty"),
        ("approvals: 2", "valid_for:", 14, "`valid_for` is empty"),
        ("approvals: 2", "timeout: ~", 14, "`timeout` is empty"),
        ("approvals: 2", "approvals: true", 14, "must be a number"),
        ("approvals: 2", "thresholds: {high: false}", 14, "must be a number"),
        ("approvals: 2", "valid_for: 1M", 14, "minutes or months"),
        ("wait: 1h 30m", "wait: ", 16, "`wait` is empty"),
        ("timezone: Asia/Shanghai", "retention: 6M", 1, "write 6min, or 180d"),
        ("timezone: Asia/Shanghai", "retention: 6m", 1, "write 6min, or 180d"),
        ("timezone: Asia/Shanghai", "screenshot_retention: 30", 1, "write 30s or 30d"),
        ("timezone: Asia/Shanghai", "storage:", 1, "`storage` is empty"),
        ('action == "refund"', "! (args.amount > 50)", 13, "leading `!`"),
        ('action == "refund"', "!has(args.amount)", 13, "leading `!`"),
        ('action == "refund"', "!(args.amount > 50) && true", 13, "needs quotes"),
        ('action == "refund"', "\n      && args.amount < 50", 14, "leading `&`"),
        ('action == "refund"', "true // small ones\n      && args.amount < 50", 13, "swallows"),
        ('action == "refund"', ">\n      true // it's small\n      && args.amount < 50", 13, "swallows"),
        ('"0142"', "0142", 5, "in quotes"),
        ("email: mei@", "emial: mei@", 5, "did you mean 'email'"),
        ("  omar:", "  omar: {email: MEI@example.com}", 6, "count once"),
        ("  omar:", '  omar: {token: "${BOT_TOKEN}"}', 6, "same token"),
        ("  omar:", "  mei:", 6, "duplicate key"),
        ("BOT_TOKEN", "UNSET_TOKEN", 3, "UNSET_TOKEN is not set"),
        ("Asia/Shanghai", "Asia/Shangai", 1, "did you mean 'Asia/Shanghai'"),
        ("Asia/Shanghai", "+8", 1, "time zone"),
        ("host:", "hots:", 10, "did you mean 'host'"),
        ("  email: {host", "  emails: {host", 10, "did you mean 'email'"),
        ("  finance:", "\tfinance:", 8, "not valid YAML"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_fix(tmp_path, old, new, line, words):
    with pytest.raises(ConfigError) as error:
        load(tmp_path, GOOD.replace(old, new))
    assert any(
        f"handraise.yaml:{line}: " in each and words in each for each in str(error.value).splitlines()
    ), error.value
    assert "a: b" not in str(error.value)


def test_what_is_not_in_doubt_is_read(tmp_path):
    text = GOOD.replace("1h 30m", "1H30M").replace("  omar:", "  omar: {email: , name: }")
    config = load(tmp_path, text + "retention: 6MIN\nredis: ${REDIS_URL_UNSET:-}\n")
    assert (config.rules[0].steps[0].wait, config.retention, config.redis) == (5400, 360, None)


@pytest.mark.parametrize(
    "when",
    [
        "'!(args.amount > 50)'",
        "|\n      true // small ones\n      && args.amount < 50",
        ">\n      true\n      && args.amount < 50 // small ones",
        'args.url == "https://example.com"\n      && args.amount < 50',
    ],
)
def test_a_condition_that_yaml_keeps_whole_is_read(tmp_path, when):
    assert "50" in load(tmp_path, GOOD.replace('action == "refund"', when)).rules[0].when


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter/two@127.0.0.1:1",
        "redis://bob:8812/hunter@127.0.0.1:1",
        "redis://bob:8812?hunter@127.0.0.1:1",
        "redis://:hunter#two@127.0.0.1:1",
        "redis://:[hunter]@127.0.0.1:1",
        "redis://:hunter@127.0.0.1:1?colour=red",
        "redis+sentinel://:hunter/two@127.0.0.1:1/main",
        "redis+sentinel://bob:hunter/main",
        "*hunter",
        "!hunter",
    ],
)
def test_a_bad_redis_url_is_refused_without_its_password(tmp_path, url):
    with pytest.raises(ConfigError, match=r"handraise\.yaml:19: ") as error:
        load(tmp_path, f"{GOOD}redis: {url}\n")
    assert "hunter" not in str(error.value)


@pytest.mark.parametrize("key", ["", "\n", "\0" * 65, "short"])
def test_an_empty_secret_key_file_is_refused(tmp_path, key):
    (tmp_path / ".handraise").mkdir()
    (tmp_path / ".handraise/secret.key").write_text(key)
    with pytest.raises(ConfigError, match=r"secret\.key: this key is empty"):
        load(tmp_path, GOOD)


def test_with_sentinel_a_replica_must_confirm_unless_the_config_says_otherwise(tmp_path):
    sentinel = GOOD + "redis: redis+sentinel://127.0.0.1:1/main\n"
    texts = (sentinel, sentinel + "redis_replicas: 0\n", GOOD + "redis: redis://127.0.0.1:1\n")
    assert [load(tmp_path, each).replicas for each in texts] == [1, 0, 0]


def test_a_changed_file_is_picked_up_and_a_bad_one_keeps_the_old(world):
    world.start()
    world.write(rules=[{"name": "second", "steps": [{"to": ["risk"]}]}])
    eventually(lambda: world.submit()["rule"] == "second")
    world.write(rules=[{"name": "third", "steps": [{"to": ["rsk"]}]}])
    eventually(lambda: world.commands.setup and "did you mean 'risk'" in (world.commands.current.error or ""))
    assert world.submit()["rule"] == "second"

"""Each parser, with what must hold for any input. A check says whether the parser took the input."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from handraise.agent_runtime.gateway import messages, servers
from handraise.agent_runtime.gateway.previews.playwright import acted_on, nodes_of
from handraise.agent_runtime.hooks import jsonc
from handraise.agent_runtime.hooks.actions import Denied, Workplace
from handraise.agent_runtime.hooks.clients.patches import patch_requests
from handraise.agent_runtime.hooks.effects.lines import follow
from handraise.agent_runtime.hooks.effects.paths import Guarded
from handraise.agent_runtime.hooks.shell import read_line
from handraise.agent_runtime.hooks.transcripts import PastFolders, calls_in, requests_of
from handraise.bot.cards.button_payload import read_token
from handraise.bot.chat.typed import page_asked_for, read_typed, typed_answer
from handraise.bot.config.reader import load_config
from handraise.bot.web.search.terms import terms_of, tokens_of
from handraise.cli.agent.plan_file import read_plan_file
from handraise.connectors.telegram.markup import Text
from handraise.model.case import FORMAT, Case
from handraise.model.effects import MARKS
from handraise.model.form import checked_values, form_fields
from handraise.model.request import Request
from handraise.privacy.detectors import mask_personal, mask_secrets
from handraise.privacy.invisible import one_line
from handraise.privacy.masking import without_personal, without_secrets
from handraise.routing.cel.condition import Condition, Facts, Unjudgeable, cel, sent
from handraise.routing.cel.implication import implies
from handraise.routing.cel.index import RuleIndex
from handraise.routing.oncall.calendar import BrokenCalendar, Names, read_shifts
from handraise.routing.oncall.schedule import Schedule
from handraise.routing.people.merge import staff_of
from handraise.routing.people.person import Person
from handraise.routing.people.table_file import BrokenTableFile, read_sheet
from handraise.util import exact_json
from handraise.util.problem import Problem
from handraise.util.sql.effects import counting_query, effects_of
from tests.fakes.telegram.schema import check_text

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
KEY = "ghp_" + "a1B2c3" * 6
# Some faults show only at length, so «these marks» repeat what they enclose.
REPEATED = re.compile("«([^«»]{1,40})»")


class Target(NamedTuple):
    check: Callable[[bytes], bool]
    seeds: list[str]
    words: list[str]


TARGETS = {}


def target(*seeds, words=""):
    def register(check):
        TARGETS[check.__name__] = Target(check, list(seeds), ["«", "»", *words.split()])
        return check

    return register


def text_of(data, length):
    return REPEATED.sub(lambda found: found[1] * (length // len(found[1])), data.decode(errors="ignore"), 2)


ARGS = {"n": 5, "x": 2.5, "s": "ab", "t": True, "z": None, "l": [1, 2], "m": {"k": "v"}}
REQUEST = Request("refund", "Refund?", args=ARGS, requester="mei")


@target(
    'action == "refund" && args.n > 2 || has(args.q) && args.q in ["a", "b"]',
    "args.l.filter(r, r > 1).map(r, r * 2).size() != 1 ? !args.t : args.m.k.startsWith('v')",
    'tables.shops[args.s].owner == people[requester].manager && "x" in tables.shops // why',
    'now.getHours("Asia/Shanghai") < 9 || args.s.matches(r"^a\\w") && {"a": [1.5e3]}["a"][0] >= -args.x',
    "args.l.exists_one(e, e in [1]) == args.l.all(e, args.z != null)",
    words="""args. .n .s .l .m has( && || == != <= in ? : .map(e, .all(e, .filter(e, .exists(e,
        null true 1u b' r' ''' .? [? size( int( string( double( duration("1h") timestamp( now
        people[ tables. .getDate( //""",
)
def conditions(data):
    source = text_of(data, 300)
    try:
        condition = Condition(source)
    except ValueError:
        return False
    assert implies(condition.shape, condition.shape)
    assert condition.is_from_directory in (True, False)
    facts = Facts("bot", REQUEST, ARGS, NOW, lambda table, key: {"owner": "a", "manager": "a"}, [condition])
    variables, value = sent("bot", REQUEST, ARGS), None
    with suppress(Unjudgeable):
        value = facts.satisfy(condition)
    assert value is False or RuleIndex([condition.shape]).candidates(variables), "it would be passed over"
    if value is not None and not condition.rewritten.tables and "get" not in source:
        plain = value
        with suppress(Exception):
            plain = cel.evaluate(source, variables)
        assert plain == value, "rewriting changed its value"
    return True


def _case(**fields):
    request = Request("a", "?", **fields)
    return Case(format=FORMAT, id="req_1", agent="bot", request=request, args={}, rule="r", created_at=0)


FIELDS = [
    {"type": "integer", "maximum": 9},
    {"type": "number"},
    {"type": "boolean"},
    {"type": "string", "format": "date"},
    {"type": "string", "format": "email"},
    {"enum": ["a", "1"]},
]
CASES = [
    _case(),
    _case(kind="choose", options=["Save", "2", "ß"]),
    *(_case(kind="input", form={"type": "object", "properties": {"v": each}}) for each in FIELDS),
]


@target(
    "approve K7Q2",
    "同意：Ｋ７Ｑ２。",
    "send back k7q2, make it 1,500.50",
    "choose #K7Q2 2 since",
    "answer K7Q2 2026年3月31日",
    "answer K7Q2 mei@example.com",
    "grant K7Q2 for 30分钟",
    words="list 第 页 İ ı ſ K ß ² ٣ ﬁ ㍿ \u0301 \u3000 revoke review comment escalate",
)
def typed_answers(data):
    text = text_of(data, 4000)
    assert page_asked_for(text) >= 0
    if (typed := read_typed(text)) is None:
        return False
    assert typed.code.isascii()
    for case in CASES:
        with suppress(Problem):
            answer = typed_answer(case, 1, typed)
            if answer.verdict == "approve" and answer.grant is None:
                words = re.findall(r"\w+", unicodedata.normalize("NFKC", text))
                assert len(words) <= 2, "words beside the code were taken for a plain yes"
            if answer.values:
                exact_json.check_plain(checked_values(form_fields(case.request.form), answer.values), "v")
    return True


@target(
    "git status && ls -la 'a b' | grep \"c d\"; echo a\\ b 2>&1 # why",
    "A=1 cat <<END $(id) `id` ${A:-b} > out\ntext\nEND",
    "if [ -f a ]; then for i in {1..3}; do (echo $((i)) &) ; done; fi",
    "ls\npwd || echo 你好",
    words="&& || |& ;; $( ${ <( <<< 2>&1 $' [[ ]] printf -v function \\",
)
def shell_lines(data):
    """Only parsed, never run."""
    line = text_of(data, 4000)
    commands, plain = read_line(line)
    assert all(commands)
    if plain and not re.search(r"""['"\\#>]""", line):
        assert not re.search(r"[$`<(){}*?\[\]!]|(?<!&)&(?!&)", line)
        assert commands == [words for part in re.split(r"&&|[|;\n]", line) if (words := part.split())]
    return bool(commands)


@target(
    "cd src && for f in {a,b}*; do sed -n '1p;s/a/b/' \"$f\" | xargs sh -c 'rm {}'; done >x",
    "X=$(git -C .. rev-parse HEAD); timeout 5 find . -name 'a*' -exec grep -e \"$X\" {} + || cat <<E\n$X\nE",
    words="&& || $( ${ <( <<< [[ ]] sudo env awk psql gh api git python -c -m --help read export cp \\",
)
def shell_effects(data):
    """Only classified, never run."""
    found = follow(
        text_of(data, 4000), "/home/a/b", PastFolders("/home/a/b", "/", Guarded([".claude"], [], []))
    )
    assert all(found.programs) and found.marks <= {*MARKS, "settings", "sensitive", "beyond"}
    return bool(found.programs)


@target(
    '{"type":"assistant","sessionId":"s","cwd":"/home/a/b","message":{"content":[{"type":"tool_use","id":"1",'
    '"name":"Read","input":{"file_path":"a"}}]}}',
    '{"type":"response_item","payload":{"type":"custom_tool_call","call_id":"1","name":"exec",'
    '"input":"tools.exec_command({cmd: \\"ls\\"})"}}',
    words='null [] {} "progress" "data" "gemini" "toolCalls" "timestamp"',
)
def transcripts(data):
    return bool([requests_of(each) for each in calls_in(data.splitlines(), "name")])


def _calendar(*events, head=""):
    body = "".join(f"BEGIN:VEVENT\nUID:1\n{each}\nEND:VEVENT\n" for each in events)
    return f"BEGIN:VCALENDAR\nVERSION:2.0\n{head}{body}END:VCALENDAR\n"


ZONE = """BEGIN:VTIMEZONE\nTZID:Own\nBEGIN:STANDARD\nDTSTART:16010101T030000\nTZOFFSETFROM:+0200
TZOFFSETTO:+0100\nRRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10\nEND:STANDARD\nEND:VTIMEZONE\n"""


@target(
    _calendar("DTSTART:20260302T000000Z\nDTEND:20260303T000000Z\nSUMMARY:[L1] 值班：m\n ei\nPRIORITY:1"),
    _calendar(
        "DTSTART;VALUE=DATE:20260105\nRRULE:FREQ=WEEKLY;INTERVAL=2;UNTIL=20270101T000000Z\nSUMMARY:mei"
        "\nEXDATE;TZID=Asia/Shanghai:20260119T000000",
        "RECURRENCE-ID:20260302T000000Z\nDTSTART;VALUE=DATE:20260303\nSEQUENCE:1\nSTATUS:CANCELLED",
        head="X-WR-TIMEZONE:Asia/Shanghai\n",
    ),
    _calendar(
        "DTSTART;TZID=Own:20260301T090000\nDURATION:PT8H\nRRULE:FREQ=DAILY;COUNT=9;BYDAY=MO,TU"
        "\nRDATE:20260307T090000Z\nSUMMARY:On Call - Mei\nATTENDEE;PARTSTAT=ACCEPTED:mailto:mei@example.com",
        head=ZONE,
    ),
    words="""SECONDLY MINUTELY HOURLY MONTHLY YEARLY ;BYMONTH=2 ;BYMONTHDAY=30 ;BYSETPOS=9 ;BYHOUR=3
        ;BYWEEKNO= ;BYSECOND=1 ;RANGE=THISANDFUTURE ;VALUE=PERIOD ;VALUE=DATE ;TZID=
        EXRULE: 00010101 99991231 -P1D""",
)
def calendars(data):
    names, now = Names({"mei": Person(email="mei@example.com")}), NOW.timestamp()
    try:
        shifts = read_shifts(
            data, Schedule(ical="x.ics"), ZoneInfo("Europe/Berlin"), names, now, now + 864000
        )
    except BrokenCalendar:
        return False
    assert all(each.start <= each.end and set(each.people) <= {"mei"} for each in shifts)
    return True


@target(
    'id,Name,E-Mail,manager,deputy,roles\nmei,"Li, Mei",mei@example.com,omar,,"a; b"\nomar,Omar,,,mei,\n',
    '\ufeffStaff\r\n\r\nID;Cost Center;mobile\r\n="007";\'0042;+86 138 0013 8000\r\n;;\r\n',
    "email\tactive\tlocale\na@b.c\tno\tzh-CN\n",
    words='\u200b \xa0 \ufeff ``` 1.2E+5 =" ß İ | slack feishu aliases',
)
def tables(data):
    try:
        sheet = read_sheet(text_of(data, 4000).encode(), ["id", "email"])
    except BrokenTableFile:
        return False
    assert len(sheet.index) == len(sheet.rows) == len(sheet.numbers)
    for record in sheet.records():
        assert sheet.row(record[sheet.key]) == {name: cell or None for name, cell in record.items()}
    staff = staff_of({}, {}, {"a.csv": sheet}, ["slack"], {}, {})
    assert all(staff.row(person) for person in staff.people)
    return True


@target(
    "curl -u bob:hunter2 -H 'Authorization: Bearer abc.def' https://a:b@example.com/?token=x pwd=\"a b\"",
    "mei＠example.com 138 0013 8000 4242-4242-4242-4242 11010519491231002X DE89370400440532013000",
    "221B Baker Street, London; 北京市朝阳区建国路88号 \u202e\u3164 -----BEGIN PRIVATE KEY-----\nMII",
    '{"command": "mysql", "args": ["-p", 1, ["X-Api-Key", "x"]], "e": [{"name": "TOKEN", "value": 1.5}]}',
    words="--password secret api_key sk- xoxb- eyJ AKIA :// @ ＠ +1 地址 密码： Road Apt ０ ٣"
    ' "address": \\" %40',
)
def masking(data):
    text = text_of(data, 30_000)
    assert KEY not in mask_secrets(f"{text}\n{KEY}\n") and KEY not in mask_secrets(f"{KEY} {text}")
    assert len(mask_personal(text)) == len(mask_personal(text, "address")) == len(text)
    assert not any(unicodedata.category(each) in ("Cc", "Cf") for each in set(one_line(text)) - {"\t"})
    try:
        exact_json.check_plain(value := exact_json.parse(text, object), "args")
    except Problem:
        value = text.split(" ")[:100]
    exact_json.encode(without_personal(without_secrets({"args": value})))
    return True


@target(
    '订单77031 ¥12,500.50 #8812. Müller [100,200] "a" OR b*', words="， ０ ٣ ß İ ﬁ · § \u0301 \u200b ,000 .0"
)
def searches(data):
    text = text_of(data, 500)
    # A token goes between quotes into a query of SQLite's.
    assert all(each.removeprefix("·").isalnum() for each in tokens_of(text))
    terms = terms_of(text)
    assert all(run.text and '"' not in run.text for term in terms for run in term.runs)
    return any(term.is_in(text) for term in terms)


@target("approve:req_6637be230eb5bcf22917dba:1:", "hand-over:b_1:999999999:whole", words=": ٣ \u212a")
def button_tokens(data):
    text = text_of(data, 4000)
    if (token := read_token(text)) is None:
        return False
    assert read_token(str(token)) == token and text.isascii() and text.isprintable() and len(text) < 255
    return True


@target(
    'Action,Title,Order ID,amount,gift\r\nrefund,"A, b",007,"1,200.50",TRUE\r\n,,,,\r\nrefund,C,8,3,false',
    '{"title": "t", "items": [{"action": "refund", "args": {"amount": 1.50}}]}',
    words='sep=; ; \t " 1,5 1.2E+11 risk \ufeff [ {',
)
def plan_files(data):
    try:
        plan = read_plan_file(data)
    except Problem:
        return False
    assert all(isinstance(each, dict) for each in plan["items"])
    return True


@target(
    "WITH d AS (DELETE FROM t WHERE id IN (SELECT id FROM u) OR a > 1 RETURNING *) SELECT * FROM d",
    "UPDATE t SET a = 'x' FROM u WHERE t.id = u.id AND NOT b IS NULL; -- why",
    words="SELECT DELETE WHERE OR AND NOT IN EXISTS LIKE ( ) ; ' \" ` \\ -- /* */ # $$ 1=1 EXPLAIN",
)
def sql(data):
    effects = effects_of(text := text_of(data, 2000))
    assert effects.statements and not (effects.reads_only and effects.unbounded)
    with suppress(ValueError):
        query = counting_query(text)
        assert query is None or (effects_of(query).reads_only and not effects.reads_only)
    return effects.statements != ("unknown",)


@target(
    '{"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "a"}}', words=r'"id": \ud83d [ {'
)
def mcp_messages(data):
    try:
        message = messages.read(text_of(data, 4000).encode())
    except messages.Fault as fault:
        assert fault.about is None or messages.is_id(fault.about)
        return False
    assert "method" not in message or messages.is_id(message.get("id", 0))
    return True


@target(
    """```yaml\n- row [box=0,0,9,9]:\n  - 'button "Pay: \\"x\\"" [ref=e2] [box=1,1,8,8]': a\n```""",
    words="- ' \" : [ref=e1] [cursor=pointer] [box=1,1,1,1] link /url",
)
def page_snapshots(data):
    nodes = nodes_of(text_of(data, 1000))
    for each in nodes:
        assert any(acted_on(each) is other for other in nodes) and isinstance(each.label, str)
    return bool(nodes)


@target("see https://a.io 😀 @boss\n/start " * 60, "界" * 5000, words="😀 \n a.io @x /x #x")
def telegram_texts(data):
    text = text_of(data, 12_000)
    parts = [each.fields() for each in Text().literal(text, "bold").parts()]
    assert "".join("".join(each["text"] for each in parts).split()) == "".join(text.split())
    for each in parts:
        check_text(each["text"], each["entities"])
    return bool(parts)


@target(
    "rules:\n  - {name: a, when: 'args.n > 1 || action == \"b\"', steps: [{to: [mei], via: [direct]}]}\n",
    "rules: [&a {name: a, autonomy: allow, budget: {limit: 5}, steps: [{to: [mei]}]}]",
    words="rules: name: when: steps: stages: to: from: include: people: ${X} &a *a ! ? - [ { #",
)
def included_files(data):
    """Whatever a team saves, the config loads, and another action meets the config's own rule."""
    config = b"people: {mei: }\nrules: [{include: t.yaml, actions: [ship]}, {name: own, autonomy: allow}]"
    loaded = load_config(Path("/nowhere/handraise.yaml"), config, {}, copies={"t.yaml": data})
    assert loaded.router().match("agent", REQUEST, ARGS, 0).name == "own"
    return not loaded.include_errors


@target(
    '{\r\n  // why\r\n  "a": [1, "//"], /* b */\r\n  "hooks": {"x": null},\r\n}',
    '{"hooks": 1, "b": "\\""}',
    words='// /* */ , " \\ "hooks": { }',
)
def client_settings(data):
    """An edit changes its one member, whatever the layout."""
    try:
        before = jsonc.loads(text := text_of(data, 500), trailing_commas=True)
    except (ValueError, RecursionError):
        return False
    if not isinstance(before, dict) or "NaN" in text:
        return False
    rest = {name: each for name, each in before.items() if name != "hooks"}
    for value, is_last in (([1], False), ([1], True), (None, False)):
        after = jsonc.loads(jsonc.with_member(text, "hooks", value, is_last=is_last), trailing_commas=True)
        assert after == rest | ({"hooks": value} if value else {})
    return True


@target(
    '{"mcpServers": {"a b": {"command": "x", "args": ["${A:-1}", 2], "env": {"K": null}, "wait": 5}}}',
    '{"servers": {"b": {"url": "http://localhost/mcp", "oauth": {"client_id": "i"}, "http_headers": {}}}}',
    words='null [] {} true "preview": "headers": "env_http_headers": "disabled": "scope": "receipt": ${',
)
def gateway_servers(data):
    """Only read, never started."""
    try:
        entries = servers.entries_in(jsonc.loads(text_of(data, 500)))
    except (ValueError, RecursionError):
        return False
    assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in entries)
    with suppress(ValueError):
        for each in entries.values():
            servers.variables_in(each), servers.read_entry(each)
        return True
    return False


class Nowhere(Workplace):
    """Opens no file: each holds the same two lines."""

    folders_type = PastFolders

    def text_of(self, path, errors=""):
        return "a\nb\n"


@target(
    "*** Begin Patch\n*** Add File: n\n+x\n*** Delete File: d\n*** End Patch",
    "*** Begin Patch\n*** Update File: u\n*** Move to: v\n@@ a\n-b\n+c\n*** End of File\n*** End Patch",
    words="*** @@ .. / ~ \r File: Update",
)
def patches(data):
    try:
        requests = patch_requests(
            text := text_of(data, 2000), Nowhere("/home/a/b", None, Guarded([], [], []))
        )
    except Denied:
        return False
    assert len(requests) >= len(re.findall(r"(?m)^\*\*\* (?:Add|Update|Delete) File: \S", text))
    return bool(requests)

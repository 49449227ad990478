"""People and tables from files, URLs and chat platforms."""

import os

import pytest
from aiohttp import web

from handraise.bot.commands.alerts import report_sources
from handraise.bot.commands.handler import Commands
from handraise.bot.directory.roster import listing_states, refresh_roster
from handraise.model.commands import Answer, Decide
from handraise.store.directory import roster_version
from handraise.store.requests.cases import newest_first
from handraise.util.problem import Problem
from tests.cli.running import handraise
from tests.commands import actor, ask, still_commands
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.feishu import FakeFeishu
from tests.fakes.server import Server

BY_OWNER = [{"name": "r", "steps": [{"to": [{"from": "tables.shops[args.shop].owner"}]}, {"to": "admin"}]}]
BY_MANAGER = [{"name": "r", "steps": [{"to": [{"from": "people[requester].manager"}]}, {"to": "admin"}]}]


def save(path, text):
    path.write_text(text)
    os.utime(path, (0, path.stat().st_mtime - 5))


def read(world, seconds=0):
    world.clock.offset += seconds
    for _ in range(2):
        refresh_roster(world.commands.store, world.commands.setup, world.commands.clock())
        world.commands.current.reload()
    return " ".join(
        each for source in listing_states(world.commands.setup).values() for each in source.problems
    )


def shops(count, owner="mei"):
    return "id,owner\n" + "".join(f"{number:04},{owner}\n" for number in range(count))


def test_a_file_is_followed_and_a_broken_or_shrunken_copy_is_held_back(world):
    save(file := world.folder / "shops.csv", shops(20))
    commands = still_commands(world, tables={"shops": {"file": "shops.csv"}}, rules=BY_OWNER)
    with pytest.raises(Problem, match="not been read") as refusal:
        ask(commands, args={"shop": "0015"})
    assert refusal.value.status == 503 and read(world) == ""
    save(file, shops(19, '"omar, Lena@example.com"'))
    assert read(world) == "" and ask(commands, args={"shop": "0015"}).asked == ["omar", "lena"]
    for shop, message in ((15, "'0015' and not 15"), ("x", "no 'x' in the table shops")):
        with pytest.raises(Problem, match=message):
            ask(commands, args={"shop": shop})
    for text, message in ((shops(19) + "0003,otto\n", "rows 5 and 21"), (shops(9), "from 19 rows to 9")):
        save(file, text)
        assert message in read(world) and ask(commands, args={"shop": "0015"}).asked == ["omar", "lena"]
    assert handraise("sources", "-c", world.config_path).code == 1
    assert handraise("sources", "--accept-shrink", "-c", world.config_path).code == 0
    assert read(world) == "" and ask(commands, args={"shop": "0005"}).asked == ["mei"]
    assert len(commands.store.redis.keys("handraise:sheet:*")) == 1


def test_a_missing_table_is_never_taken_for_an_empty_one(world):
    rules = [
        {"name": "r", "when": "args.shop in tables.shops", "autonomy": "deny"},
        {"name": "s", "autonomy": "allow"},
    ]
    commands = still_commands(world, tables={"shops": {"file": "shops.csv"}}, rules=rules)
    assert "No such file" in read(world)
    with pytest.raises(Problem, match="cannot be read"):
        ask(commands, args={"shop": "0001"})
    save(world.folder / "shops.csv", shops(2))
    read(world)
    assert [ask(commands, args={"shop": each}).status for each in ("0001", "0002")] == [
        "rejected",
        "approved",
    ]


def test_people_from_a_url_outlast_an_outage_and_a_restart_but_not_a_day(world):
    answers = [web.Response(text="id,manager\nkim,lee\nlee,\n")]

    async def people(request):
        return answers.pop() if answers and request.headers["X-Key"] == "k" else web.Response(status=500)

    with Server([web.get("/s3cret.csv", people)]) as server:
        source = {"url": f"{server.url}/s3cret.csv", "headers": {"X-Key": "k"}}
        still_commands(world, people_from=[source], rules=BY_MANAGER)
        assert read(world) == ""
        problems = read(world, 301)
        assert "answered 500" in problems and "s3cret" not in str(listing_states(world.commands.setup))
        assert ask(still_commands(world), requester="Kim").asked == ["lee"]
        read(world, 86400)
        assert "lee" not in world.commands.setup.config.people


@pytest.mark.parametrize(
    ("name", "platform", "group"), [("feishu", FakeFeishu, "od-1"), ("dingtalk", FakeDingTalk, "1")]
)
def test_a_department_brings_its_managers_and_loses_its_leavers(world, name, platform, group):
    with platform() as fake:
        fake.add_user("ou_mei", "mei@example.com", name="Mei")
        fake.add_user("ou_lee", name="Lee", manager="ou_mei")
        fake.add_user("ou_kim", "kim@example.com", manager="ou_lee")
        fake.add_user_group(group, list(fake.users))
        commands = still_commands(
            world, connectors={name: fake.settings()}, people_from=[f"{name}:{group}"], rules=BY_MANAGER
        )
        assert read(world) == ""
        assert [ask(commands, requester=each).asked for each in ("kim@example.com", "ou_lee")] == [
            ["ou_lee"],
            ["mei"],
        ]
        fake.deactivate("ou_lee")
        read(world, 301)
        assert ask(commands, requester="ou_kim").asked == ["ada"]


def test_someone_whose_key_changes_while_a_request_is_open_is_still_one_person(world):
    save(world.folder / "a.csv", "id,email,roles\n1,kim@x.org,staff\n2,lee@x.org,staff\n3,,staff\n")
    stages = [{"name": name, "steps": [{"to": "staff"}]} for name in "ab"]
    commands = still_commands(world, people_from=["a.csv"], rules=[{"name": "r", "stages": stages}])
    read(world)
    case, yes = ask(commands, requester="1"), Answer("approve", 1)
    commands.apply(case.id, Decide(actor("2"), yes, saw_whole=True))
    world.configure(
        people=world.config["people"] | {each: {"email": f"{each}@x.org"} for each in ("kim", "lee")}
    )
    for person in ("kim", "lee"):
        with pytest.raises(Problem, match="cannot decide"):
            commands.apply(case.id, Decide(actor(person), yes, saw_whole=True))
    assert commands.apply(case.id, Decide(actor("3"), yes, saw_whole=True)).status == "approved"


STAFF = "id,name,roles\n" + "".join(f"p{number},名字{number},staff\n" for number in range(12))
BY_STAFF = [{"name": "r", "steps": [{"to": "Staff"}]}]


def notices(commands):
    for _ in range(2):
        report_sources(commands)
    return [
        (case.asked, case.request.reasoning) for case in newest_first(commands.store, ["agent:handraise"])
    ]


@pytest.mark.parametrize(
    "when",
    [
        '"Contractor" in people[requester].roles',
        'people[requester].roles.exists(r, r == "CONTRACTOR")',
        'people[requester].roles.exists(r, r in ["Contractor"])',
        'people[requester].roles.exists(r, r.startsWith("Contr"))',
        'people[requester].roles.exists(r, r.matches("^Contr"))',
        "args.role in people[requester].roles",
    ],
)
def test_a_role_matches_in_any_letter_case(world, when):
    save(world.folder / "a.csv", "id,roles\nkim,Contractor\nlee,Admin\n")
    rules = [{"name": "no", "when": when, "autonomy": "deny"}, {"name": "yes", "autonomy": "allow"}]
    commands = still_commands(world, people_from=["a.csv"], rules=rules, roles={"ADMIN": ["ada"]})
    read(world)
    statuses = [ask(commands, requester=each, args={"role": "conTractor"}).status for each in ("kim", "lee")]
    assert statuses == ["rejected", "approved"] and all(
        commands.setup.router.is_admin(each, 0) for each in ("ada", "lee")
    )


def test_whoever_is_missing_is_out_at_once_with_their_agents(world):
    save(file := world.folder / "a.csv", STAFF)
    agents = world.config["agents"] | {"laptop": {"token": "laptop-token", "requester": "p11"}}
    world.start(people_from=["a.csv"], rules=BY_STAFF, agents=agents)
    read(world)
    request = world.submit("laptop")
    save(file, "".join(STAFF.splitlines(keepends=True)[:-3]))
    assert read(world) == "" and world.read(request, "ada")["waiting_for"] == [f"p{n}" for n in range(9)]
    assert world.call("GET", f"/v1/requests/{request['id']}", "laptop").status_code == 401
    checked = handraise("check", "-c", world.config_path)
    assert checked.code == 0 and "laptop" in checked.out


def test_an_unreadable_source_is_told_at_once_and_serves_for_a_day(world):
    save(file := world.folder / "a.csv", STAFF)
    commands = still_commands(world, people_from=["a.csv"], rules=BY_STAFF)
    assert read(world) == "" and notices(commands) == []
    file.write_bytes(STAFF.encode("gbk"))
    os.utime(file, (0, 0))
    problem = read(world)
    assert notices(commands) == [(["ada"], problem)] and "p0" in ask(commands).asked
    read(world, 86400)
    assert len(notices(commands)) == 2 and ask(commands).asked == []


@pytest.mark.parametrize("heading", ["上级", "Manager ID", "Chef"])
def test_a_managers_column_under_another_heading_is_an_error(world, heading):
    save(world.folder / "a.csv", f"id,{heading}\nkim,lee\nlee,\n")
    commands = still_commands(world, people_from=["a.csv"], rules=BY_MANAGER)
    read(world)
    checked = handraise("check", "-c", world.config_path)
    assert checked.code == 1 and "columns" in checked.err
    with pytest.raises(Problem):
        ask(commands, requester="kim")
    world.configure(people_from=[{"file": "a.csv", "columns": {"manager": heading}}])
    assert read(world) == "" and ask(commands, requester="kim").asked == ["lee"]


def test_two_hosts_compare_their_copies_by_content(world):
    commands = still_commands(world, people_from=["a.csv"], rules=BY_STAFF)
    (folder := world.folder / "second").mkdir()
    (folder / "handraise.yaml").write_bytes(world.config_path.read_bytes())
    second = Commands.open(folder / "handraise.yaml", clock=world.clock)

    def staff_with(own, other):
        save(world.folder / "a.csv", f"id,roles\n{own}")
        save(folder / "a.csv", f"id,roles\n{other}")
        versions = []
        for _ in range(4):
            for each in (commands, second):
                refresh_roster(each.store, each.setup, each.clock())
                each.current.reload()
                versions.append(roster_version(commands.store))
        assert len(set(versions[-4:])) == 1
        commands.current.reload()
        return ask(commands).asked

    both, changed = "kim,staff\nlee,staff\n", "kim,staff\nsam,staff\n"
    assert staff_with(both, both) == ["kim", "lee"] and notices(commands) == []
    assert staff_with(changed, both) == ["kim"] and "different copies" in notices(commands)[0][1]
    assert staff_with(changed, changed) == ["kim", "sam"] and read(world) == ""

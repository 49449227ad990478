"""People, as the three chat platforms list them."""

import pytest

from handraise.connectors.base import Contact, DeliveryError, Lists, Member
from tests.connectors.samples import connect
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack

MEI = Contact("mei", "Mei", email="Mei@example.com", mobile="+8613800138000")


@pytest.fixture
def slack():
    with FakeSlack() as fake:
        yield fake, connect("slack", fake.settings())


@pytest.fixture
def feishu():
    with FakeFeishu() as fake:
        yield fake, connect("feishu", fake.settings())


@pytest.fixture
def dingtalk():
    with FakeDingTalk() as fake:
        yield fake, connect("dingtalk", fake.settings())


@pytest.mark.parametrize(
    ("platform", "groups", "size"), [("feishu", ["0", "od-2", "od-3"], 120), ("dingtalk", "123", 25)]
)
def test_a_department_is_listed_with_those_below_it_and_within_the_rate(request, platform, groups, size):
    fake, connector = request.getfixturevalue(platform)
    staff = [f"ou_{number}" for number in range(size)]
    for account in staff:
        fake.add_user(account, manager="ou_mei", exclusive=True)
    fake.add_user("ou_mei", "mei@example.com", "+8613800138000", name="李梅", manager="ou_elsewhere")
    fake.deactivate("ou_7")
    fake.add_user_group(groups[0], ["ou_mei"])
    fake.add_user_group(groups[1], ["ou_mei", "ou_0"], parent=groups[0])
    fake.add_user_group(groups[2], staff, parent=groups[1])
    assert isinstance(connector, Lists)
    mei, *others = connector.people(groups[0])
    assert mei == Member("ou_mei", "李梅", "mei@example.com", "+8613800138000", "ou_elsewhere")
    assert others == [Member(each, each, manager="ou_mei", active=each != "ou_7") for each in staff]
    assert fake.throttled == 0


@pytest.mark.parametrize(
    ("platform", "group", "call"),
    [("feishu", "g1", "profiles"), ("dingtalk", "1", "profile"), ("slack", "S1", "users.info")],
)
def test_a_rate_limit_is_waited_out_and_a_failure_gives_no_partial_list(request, platform, group, call):
    fake, connector = request.getfixturevalue(platform)
    fake.add_user("ou_mei", "mei@example.com", name="Mei")
    fake.add_user_group(group, ["ou_mei"])
    fake.fail("429", on=call)
    assert connector.people(group) == [Member("ou_mei", "Mei", "mei@example.com")]
    fake.fail("5xx", on=call)
    with pytest.raises(DeliveryError):
        connector.people(group)


def test_a_large_slack_group_costs_a_few_pages(slack):
    fake, connector = slack
    staff = [f"U{number}" for number in range(1200)]
    for account in staff:
        fake.add_user(account, f"{account}@example.com", is_bot=account == "U0")
    fake.deactivate("U1100")
    fake.add_user_group("S1", staff[:-1])
    fake.rate_limits = True
    listed = connector.people("S1")
    assert [each.account for each in listed] == staff[1:-1]
    assert [each.account for each in listed if not each.active] == connector.deactivated(staff) == ["U1100"]
    assert fake.calls == {"auth.test": 1, "usergroups.users.list": 1, "users.list": 6}


def test_slack_finds_a_leaver_whom_its_look_up_hides(slack):
    fake, connector = slack
    fake.add_user("U1", "mei@example.com")
    strangers = [Contact("x", "X", email=f"{number}@example.com") for number in range(3)]
    assert [connector.find(each) for each in strangers] == [None] * 3 and fake.calls["users.list"] == 1
    fake.deactivate("U1")
    assert connector.find(MEI) == "U1"


def test_feishu_finds_a_leaver_and_prefers_their_new_account(feishu):
    fake, connector = feishu
    fake.add_user("ou_old", mobile=MEI.mobile, resigned=True)
    assert connector.find(MEI) == "ou_old" and connector.deactivated(["ou_old"]) == ["ou_old"]
    fake.add_user("ou_new", mobile=MEI.mobile)
    assert connector.find(MEI) == "ou_new"


def test_in_feishu_a_missing_status_is_not_active(feishu):
    fake, connector = feishu
    fake.add_user("ou_old", resigned=True)
    fake.add_user_group("od-1", ["ou_old"])
    fake.scopes.remove(scope := "contact:user.employee:readonly")
    for read in (lambda: connector.deactivated(["ou_old"]), lambda: connector.people("od-1")):
        with pytest.raises(DeliveryError, match=scope):
            read()
    findings = connector.diagnose([], [Contact("mei", "Mei", "ou_old")])
    assert [each.subject for each in findings if not each.ok and scope in each.detail] == [
        "scopes",
        "person mei",
    ]
    fake.fail(41050)
    with pytest.raises(DeliveryError, match="contact range"):
        connector.find(MEI)


def test_dingtalk_knows_unknown_people_and_accounts_that_the_organisation_made(dingtalk):
    fake, connector = dingtalk
    assert connector.find(MEI) is None and connector.deactivated(["0404"]) == ["0404"]
    fake.add_user("0142", mobile=MEI.mobile, exclusive=True)
    assert connector.find(MEI) == "0142"
    fake.add_user("0143", mobile=MEI.mobile, exclusive=True)
    with pytest.raises(DeliveryError, match="0142, 0143"):
        connector.find(MEI)
    fake.scopes.remove("qyapi_get_member")
    finding = connector.diagnose([], [Contact("mei", "Mei", "0142")])[-1]
    assert not finding.ok and "qyapi_get_member" in finding.detail


def test_a_token_for_a_whole_grid_lists_people_in_each_workspace(slack):
    fake, connector = slack
    staff = [f"U{number}" for number in range(30)]
    for account in staff:
        fake.add_user(account, f"{account}@example.com")
    fake.deactivate("U29")
    fake.add_user_group("S1", staff)
    fake.grid = {"T1": staff[:20], "T2": [*staff[10:], "S1"], "T3": []}
    assert [each.account for each in connector.people("S1")] == staff
    assert connector.deactivated(staff) == ["U29"]
    with pytest.raises(DeliveryError, match="no_such_subteam"):
        connector.members("S2")


def test_feishu_takes_the_department_id_that_its_console_shows(feishu):
    fake, connector = feishu
    for account, group, parent in (("ou_1", "od-1", None), ("ou_2", "od-2", "od-1"), ("ou_3", "g7", None)):
        fake.add_user(account)
        fake.add_user_group(group, [account], **{"parent": parent} if parent else {})
    fake.department_ids = {"D096": "od-1", "g7": "od-2"}
    assert connector.members("D096") == ["ou_1"]
    assert [each.account for each in connector.people("D096")] == ["ou_1", "ou_2"]
    assert (connector.members("g7"), connector.members("department:g7")) == (["ou_3"], ["ou_2"])
    with pytest.raises(DeliveryError, match=r"As a user group: .* As a department: "):
        connector.members("D097")

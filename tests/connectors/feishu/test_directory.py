import pytest

from handraise.connectors.base import Contact, DeliveryError
from tests.connectors.feishu.conftest import connect
from tests.connectors.robot_cards import parcel


def faults(connector, addresses=(), contacts=()):
    return {each.subject: each.detail for each in connector.diagnose(addresses, contacts) if not each.ok}


def test_people_are_found_by_email_or_mobile(fake, connector):
    assert connector.find(Contact("mei", "Mei", email="mei@example.com")) == "ou_mei"
    assert connector.find(Contact("omar", "Omar", email="o@x.com", mobile="+86 138-0013-8000")) == "ou_omar"
    fake.users["ou_mei"].visible = False
    with pytest.raises(DeliveryError, match="mei has no Feishu account"):
        connector.send(parcel(recipient=Contact("mei", "Mei", email="mei@example.com")))


def test_members_and_leavers_are_read_page_by_page(fake, connector):
    staff = [f"ou_{number}" for number in range(120)]
    for account in staff:
        fake.add_user(account)
    fake.add_user_group("od-finance", staff)
    fake.add_user_group("g193821", staff[:60])
    assert connector.members("od-finance") == staff
    assert connector.members("g193821") == staff[:60]
    assert connector.members("oc_fin") == ["ou_mei", "ou_omar", "ou_otto"]
    with pytest.raises(DeliveryError, match="contact range"):
        connector.members("od-unknown")
    fake.users["ou_110"].deactivated = True
    fake.users["ou_3"].visible = False
    assert connector.deactivated(staff) == ["ou_110"]


def test_a_sound_app_passes_without_a_post(fake):
    people = [Contact("mei", "Mei", "ou_mei"), Contact("omar", "Omar", mobile="13800138000")]
    findings = connect(fake, "socket").diagnose(["oc_fin"], people)
    assert [(each.ok, each.detail) for each in findings] == [(True, "")] * 7
    assert fake.messages == {}


def test_each_fault_names_its_console_step(fake):
    fake.wrong_host, fake.subscribed = True, []
    fake.scopes.remove("im:resource")
    fake.users["ou_mei"].deactivated = True
    people = [Contact("mei", "Mei", "ou_mei"), Contact("lena", "Lena", email="lena@example.com")]
    connector = connect(fake, "socket")
    found = faults(connector, ["oc_other"], people)
    assert "switch hosts" in found["long connection"] and "open.larksuite.com" in found["long connection"]
    assert "im:resource (for screenshots)" in found["scopes"]
    for advice in (found["card callback"], connector.silent_click_advice()):
        assert "200340" in advice and "Callback Configuration" in advice
    assert "Settings → Bots" in found["group oc_other"]
    assert "deactivated" in found["person mei"]
    assert "contact range" in found["person lena"]


def test_a_wrong_secret_or_mode_is_named(fake):
    assert "Credentials & Basic Info" in faults(connect(fake, app_secret="wrong"))["credentials"]
    connector = connect(fake, "http")
    fake.mode = "socket"
    assert "The config uses HTTP" in faults(connector)["card callback"]


def test_a_check_that_lacks_its_scope_says_so(fake, connector):
    fake.scopes.remove("application:application:self_manage")
    [finding] = [each for each in connector.diagnose([], []) if each.subject == "card callback"]
    assert finding.ok and "Not checked" in finding.detail and "self_manage" in finding.detail

from concurrent.futures import ThreadPoolExecutor

from handraise.bot.serve import doctor
from tests.cli.running import handraise
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack
from tests.fakes.smtp import FakeSmtp
from tests.fakes.waiting import eventually
from tests.routing.oncall.test_calendar import calendar


def failures(world, *options):
    run = handraise("doctor", "--json", "--config", world.config_path, *options)
    failed = [f"{each['subject']} {each['detail']}" for each in run.json if not each["ok"]]
    assert run.code == bool(failed)
    return failed


def test_it_names_each_fault_and_passes_once_they_are_mended(world):
    with FakeSlack() as slack, FakeSmtp() as smtp:
        slack.add_user("U_MEI", email="mei@example.com")
        slack.add_group("C0FIN", ["U_MEI"], is_member=False)
        shift = "DTSTART:20200101T000000Z\nDURATION:{}\nRRULE:FREQ=DAILY\nSUMMARY:mei"
        (world.folder / "night.ics").write_bytes(calendar(shift.format("PT23H59M")))
        world.start(
            redis_accept_loss=None,
            connectors={"slack": slack.settings("http"), "email": smtp.settings()},
            schedules={"night": {"ical": "night.ics"}},
            rules=[{"name": "r", "steps": [{"to": ["finance", "night"], "via": ["slack:C0FIN"]}]}],
        )
        eventually(lambda: world.commands.store.redis.scard("rq:workers") == 8)
        found = "\n".join(failures(world))
        for words in (
            "appendonly yes",
            "Links in mail",
            "people.omar.slack",
            "/invite",
            "Nobody is on call",
            "23:59",
        ):
            assert words in found
        world.redis.client().config_set("appendonly", "yes", "appendfsync", "always")
        slack.add_user("U_OMAR", email="omar@example.com")
        slack.add_group("C0FIN", ["U_MEI", "U_OMAR"])
        (world.folder / "night.ics").write_bytes(calendar(shift.format("P1D")))
        world.configure(connectors={"slack": slack.settings("http")})
        assert failures(world) == []
        world.stop()


def test_send_waits_for_a_click_and_names_the_console_step_when_none_comes(world):
    with FakeSlack() as slack, FakeFeishu() as feishu, ThreadPoolExecutor() as pool:
        slack.add_user("U_MEI", email="mei@example.com")
        slack.add_group("C0FIN", ["U_MEI"])
        slack.events_url = f"{world.url}/slack/events"
        feishu.add_group("oc_fin")
        world.start(
            connectors={"slack": slack.settings("http"), "feishu": feishu.settings("http")},
            rules=[{"name": "r", "steps": [{"to": ["mei"], "via": ["slack:C0FIN", "feishu:oc_fin"]}]}],
        )
        findings = pool.submit(list, doctor.send_test_cards(world.commands, 600))
        ignored = feishu.expect_card("oc_fin", "Test card")
        slack.expect_card("C0FIN", "Test card").click("U_MEI", "Approve")
        world.settle()
        world.clock.offset += 601
        by_subject = {each.subject: each for each in findings.result(timeout=60)}
        assert by_subject["slack: test card"].ok and not by_subject["feishu: test card"].ok
        assert "200340" in by_subject["feishu: test card"].detail
        eventually(lambda: not ignored.buttons)
        world.stop()

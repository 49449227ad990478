from tests.cli.running import handraise


def test_send_fails_when_there_is_nowhere_to_send(world):
    world.start()
    run = handraise("doctor", "--send", "--json", "--config", world.config_path)
    assert run.code == 1
    assert [each["ok"] for each in run.json if each["subject"] == "--send"] == [False]

"""Comments' limits, and their place in the record."""

from handraise.bot.audit import seal_events
from handraise.model.commands import Act, AgentComment
from tests.bot.audit.test_recovery import back_up, chores, problems
from tests.bot.commands.test_revoke import attempt, seen
from tests.commands import actor, ask, decide


def say(desk, case, person, text):
    return attempt(desk, case, Act(actor(person), "comment", {"text": text}))


def test_repeats_count_once_and_the_agent_cannot_crowd_people_out(world, desk):
    case = ask(desk)
    assert [say(desk, case, each, "Why?") for each in ("mei", "mei", "otto")] == ["pending"] * 2 + [
        "not_found"
    ]
    for command in (
        AgentComment(" "),
        AgentComment("x" * 4001),
        AgentComment("So", 2),
        AgentComment("So", 0),
    ):
        assert attempt(desk, case, command) == "invalid"
    for text in ("Because", "Another process says"):
        desk.apply(case.id, AgentComment(text, answers=1))
    assert [each.text for each in seen(world, case).comments] == ["Why?", "Because"]
    assert [attempt(desk, case, AgentComment(str(n))) for n in range(50)][-2:] == ["pending", "full"]
    assert say(desk, case, "omar", "Enough") == "pending"
    decide(desk, case)
    assert say(desk, case, "mei", "Late") == attempt(desk, case, AgentComment("Late")) == "closed"


def test_comments_outlive_a_restore_and_are_archived_without_secrets(world, desk):
    case, token = ask(desk), "ghp_" + "a1B2c3D4e5" * 3 + "a1B2c3"
    say(desk, case, "mei", "Why?")
    chores(desk)
    restore = back_up(desk)
    desk.apply(case.id, AgentComment(f"See {token}", answers=1))
    seal_events(desk, at_once=True)
    chores(desk)
    restore()
    chores(desk)
    decide(desk, case, "reject")
    world.advance(days=400)
    assert not desk.store.redis.exists(f"handraise:case:{case.id}") and problems(desk) == []
    assert [each.text[:4] for each in world.case(case).comments] == ["Why?", "See "]
    assert not any(token.encode() in each.read_bytes() for each in desk.setup.data_dir.rglob("*.json*"))

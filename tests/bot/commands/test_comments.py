"""Comments' limits, and their place in the record."""

from handraise.bot.audit import seal_events
from handraise.model.commands import Act, AgentComment
from tests.bot.audit.test_recovery import back_up, periodic_jobs, problems
from tests.bot.commands.test_revoke import attempt, seen
from tests.commands import actor, ask, decide


def say(commands, case, person, text):
    return attempt(commands, case, Act(actor(person), "comment", {"text": text}))


def test_repeats_count_once_and_the_agent_cannot_crowd_people_out(world, commands):
    case = ask(commands)
    assert [say(commands, case, each, "Why?") for each in ("mei", "mei", "otto")] == ["pending"] * 2 + [
        "not_found"
    ]
    for command in (
        AgentComment(" "),
        AgentComment("x" * 4001),
        AgentComment("So", 2),
        AgentComment("So", 0),
    ):
        assert attempt(commands, case, command) == "invalid"
    for text in ("Because", "Another process says"):
        commands.apply(case.id, AgentComment(text, answers=1))
    assert [each.text for each in seen(world, case).comments] == ["Why?", "Because"]
    assert [attempt(commands, case, AgentComment(str(n))) for n in range(50)][-2:] == ["pending", "full"]
    assert say(commands, case, "omar", "Enough") == "pending"
    decide(commands, case)
    assert say(commands, case, "mei", "Late") == attempt(commands, case, AgentComment("Late")) == "closed"


def test_comments_outlive_a_restore_and_are_archived_without_secrets(world, commands):
    case, token = ask(commands), "ghp_" + "a1B2c3D4e5" * 3 + "a1B2c3"
    say(commands, case, "mei", "Why?")
    periodic_jobs(commands)
    restore = back_up(commands)
    commands.apply(case.id, AgentComment(f"See {token}", answers=1))
    seal_events(commands, at_once=True)
    periodic_jobs(commands)
    restore()
    periodic_jobs(commands)
    decide(commands, case, "reject")
    world.advance(days=400)
    assert not commands.store.redis.exists(f"handraise:case:{case.id}") and problems(commands) == []
    assert [each.text[:4] for each in world.case(case).comments] == ["Why?", "See "]
    assert not any(token.encode() in each.read_bytes() for each in commands.setup.data_dir.rglob("*.json*"))

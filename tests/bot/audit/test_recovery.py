"""Redis goes back in time."""

import shutil

import pytest
from msgspec.structs import replace

from handraise.bot.audit import chain_events, notice_rollback, seal_events, verify_export, verify_store
from handraise.bot.audit.lines import public_keys
from handraise.bot.commands.handler import Commands
from handraise.bot.commands.plans import propose
from handraise.bot.commands.stop_switch import switch
from handraise.bot.commands.timers import fire_deadlines
from handraise.model.commands import Act, Report, TakeClaim
from handraise.model.plan import Proposal
from handraise.model.request import Request
from handraise.store.coordination.stops import ALL, read_stops
from handraise.store.redis import keys
from handraise.store.requests.lookup import find_task
from handraise.util import exact_json
from handraise.util.problem import Problem
from tests.cli.running import handraise
from tests.commands import ADMIN, actor, approved, ask, decide, still_commands

pytestmark = pytest.mark.usefixtures("each_server")

SECRET_FORM = {"type": "object", "properties": {"pin": {"type": "string", "writeOnly": True}}}


def back_up(commands):
    """Returns what restores it."""
    redis = commands.store.redis
    copy = {key: redis.execute_command("DUMP", key, NEVER_DECODE=True) for key in redis.scan_iter()}

    def restore():
        redis.flushall()
        for key, value in copy.items():
            redis.restore(key, 0, value)

    return restore


def periodic_jobs(commands):
    chain_events(commands.store, commands.clock())
    notice_rollback(commands)


def claim(commands, case):
    try:
        commands.apply(case.id, TakeClaim())
    except Problem as problem:
        return problem.code
    return "ok"


def problems(commands):
    return [each.problem for each in verify_store(commands.store, commands.setup.keyring).faults]


def test_what_was_sealed_is_applied_and_the_rest_waits_for_an_admin(world, commands):
    used, unused, replaced = approved(commands), approved(commands), approved(commands)
    rejected, edited = ask(commands), ask(commands, args={"amount": 1200}, editable=["amount"])
    secret = ask(commands, kind="input", form=SECRET_FORM)
    periodic_jobs(commands)
    restore = back_up(commands)
    commands.apply(used.id, TakeClaim())
    commands.apply(used.id, Report(ok=True))
    seal_events(commands, at_once=True)
    decide(commands, rejected, "reject", feedback="No")
    decide(commands, edited, args={"amount": 600})
    decide(commands, secret, "answer", values={"pin": "739184"})
    ask(commands, revises=replaced.id)
    switch(commands, ADMIN, "web", "other-bot", on=True)
    seal_events(commands, at_once=True)
    periodic_jobs(commands)
    assert not read_stops(commands.store).get(ALL)

    restore()
    assert any("gone back" in each for each in problems(commands))
    periodic_jobs(commands)
    assert [claim(commands, each) for each in (used, unused)] == ["claimed", "stopped"]
    assert world.case(used).claims["act"].result.ok
    assert (world.case(rejected).status, world.events(rejected, "decided")[0].by) == ("rejected", "mei")
    assert (world.case(edited).status, world.case(edited).args) == ("approved", {"amount": 600})
    assert world.case(secret).status == "cancelled"
    assert handraise("audit", "restored", "--checked", "--config", world.config_path).code == 0
    periodic_jobs(commands)
    assert [claim(commands, each) for each in (used, unused, replaced)] == ["claimed", "ok", "replaced"]
    assert list(read_stops(commands.store)) == ["other-bot"]
    report = verify_store(commands.store, commands.setup.keyring)
    assert (report.faults, report.rewinds) == ([], 1)


def test_a_rewind_is_noticed_though_nothing_was_sealed_since(commands):
    case = approved(commands)
    periodic_jobs(commands)
    restore = back_up(commands)
    assert claim(commands, case) == "ok"
    periodic_jobs(commands)
    restore()
    periodic_jobs(commands)
    assert claim(commands, case) == "stopped"


def test_a_running_service_commits_nothing_until_a_rewind_is_noticed(commands):
    case = approved(commands)
    periodic_jobs(commands)
    restore = back_up(commands)
    assert claim(commands, case) == "ok"
    periodic_jobs(commands)
    commands.current.look_at_roster()
    restore()
    commands.current.look_at_roster()
    assert claim(commands, case) == "unavailable"
    periodic_jobs(commands)
    assert claim(commands, case) == "stopped"


def test_a_service_goes_on_when_redis_and_the_files_are_both_started_afresh(commands):
    approved(commands)
    periodic_jobs(commands)
    commands.current.look_at_roster()
    commands.store.redis.flushall()
    shutil.rmtree(commands.setup.data_dir / "witness")
    commands.current.look_at_roster()
    assert claim(commands, approved(commands)) == "ok"


def test_the_key_of_a_yes_that_was_lost_gets_no_second_yes(commands):
    proposal = Proposal("A plan", [Request("refund", "Refund?")], key="plan")
    kept = ask(commands, key="kept", task="run")
    periodic_jobs(commands)
    restore = back_up(commands)
    decide(commands, kept, feedback="Never over 50", for_task=True)
    assert claim(commands, approved(commands, key="paid")) == "ok"
    decide(commands, ask(commands, key="refused"), "reject")
    propose(commands, "order-bot", proposal)
    seal_events(commands, at_once=True)
    periodic_jobs(commands)
    restore()
    periodic_jobs(commands)
    switch(commands, ADMIN, "web", ALL, on=False)
    for again in (lambda: ask(commands, key="paid"), lambda: propose(commands, "order-bot", proposal)):
        with pytest.raises(Problem, match="a restore has lost"):
            again()
    assert ask(commands, key="kept", task="run").id == kept.id
    assert ask(commands, key="refused").is_open
    task, _ = find_task(commands.store, "order-bot", "run")
    assert [each.text for each in task.instructions] == ["Never over 50"]


def test_where_the_files_went_back_too_one_command_says_so(world, commands):
    case = approved(commands)
    periodic_jobs(commands)
    restore, folder = back_up(commands), commands.setup.data_dir
    shutil.copytree(folder, world.folder / "backup")
    assert claim(commands, case) == "ok"
    periodic_jobs(commands)
    restore()
    shutil.rmtree(folder)
    shutil.copytree(world.folder / "backup", folder)
    assert handraise("audit", "restored", "--config", world.config_path).code == 0
    periodic_jobs(commands)
    assert claim(commands, case) == "stopped"


def test_a_segment_signed_with_another_key_approves_nothing(world):
    commands = still_commands(world, secret_key="a" * 32)
    case = ask(commands)
    restore = back_up(commands)
    decide(commands, case)
    seal_events(still_commands(world, secret_key="b" * 32), at_once=True)
    restore()
    seal_events(still_commands(world, secret_key="a" * 32))
    assert world.case(case).status == "pending"


def test_verify_reports_a_second_claim_and_a_second_decision_even_offline(world, commands):
    used, refused = approved(commands), ask(commands)
    restore = back_up(commands)
    for verdict in ("reject", "approve"):
        restore()
        assert claim(commands, used) == "ok"
        decide(commands, refused, verdict)
        seal_events(commands, at_once=True)
    assert world.case(refused).status == "cancelled"
    handraise("audit", "export", world.folder / "record.jsonl", "--config", world.config_path)
    offline = verify_export(world.folder / "record.jsonl", public_keys(commands.setup.keyring))
    for found in (problems(commands), [each.problem for each in offline.faults]):
        assert len(found) == 2 and f"{used.id} was claimed at" in found[0]
        assert "was rejected at" in found[1] and "is approved here" in found[1]


def with_decision(case, **fields):
    return replace(case, decision=replace(case.decision, **fields))


@pytest.mark.parametrize(
    ("alter", "words"),
    [
        (lambda case: with_decision(case, choice="other"), "its choice"),
        (lambda case: with_decision(case, values={"note": "other"}), "its form values"),
        (lambda case: replace(case, claims={}), "could be claimed again"),
        (lambda case: replace(case, status="pending", decision=None), "yet is open"),
    ],
)
def test_verify_reports_an_altered_answer_or_claim(world, commands, alter, words):
    case = ask(commands, kind="input", form={"type": "object", "properties": {"note": {"type": "string"}}})
    decide(commands, case, "answer", values={"note": "first"})
    assert (claim(commands, case), problems(commands)) == ("ok", [])
    commands.store.redis.set(keys.case(case.id), exact_json.dumps(alter(world.case(case))))
    assert words in "".join(problems(commands))


def test_verify_reports_an_approval_that_is_not_on_record_but_not_one_made_while_it_runs(world, commands):
    real, forged = ask(commands), ask(commands)
    decision = approved(commands).decision
    commands.store.redis.set(
        keys.case(forged.id), exact_json.dumps(replace(forged, status="approved", decision=decision))
    )

    def then_decide(lines):
        yield from lines
        decide(commands, real)

    (fault,) = verify_store(commands.store, commands.setup.keyring, watch=then_decide).faults
    assert fault.problem == f"the stored request {forged.id} is approved, and no decision is on record"


@pytest.mark.parametrize("grace_runs_out", [False, True])
def test_a_yes_that_was_taken_back_stays_taken_back(world, grace_runs_out):
    usual = {"name": "usual", "steps": [{"to": ["finance"]}]}
    commands = still_commands(
        world, rules=[usual | {"name": "slow", "when": "action == 'slow'", "grace": 60}, usual]
    )
    closed, waiting = approved(commands), approved(commands, action="slow")
    periodic_jobs(commands)
    restore = back_up(commands)
    for case in (closed, waiting):
        commands.apply(case.id, Act(actor("mei"), "revoke"))
    seal_events(commands, at_once=True)
    periodic_jobs(commands)
    assert problems(commands) == []
    restore()
    world.clock.offset += 61
    if grace_runs_out:  # in a process that never saw the later Redis
        newcomer = Commands.open(world.config_path, clock=world.clock)
        fire_deadlines(newcomer)
        newcomer.current.close()
    periodic_jobs(commands)
    switch(commands, ADMIN, "web", ALL, on=False)
    world.run_periodic_jobs()
    assert [claim(commands, each) for each in (closed, waiting)] == ["revoked", "not_approved"]
    assert problems(commands) == []


def test_the_record_accepts_what_follows_a_revocation_and_notices_one_that_was_undone(world, commands):
    resumed, forged = approved(commands, checkpoint=1), approved(commands)
    stored = commands.store.redis.get(keys.case(forged.id))
    for case in (resumed, forged):
        commands.apply(case.id, Act(actor("mei"), "revoke"))
    commands.apply(resumed.id, TakeClaim(purpose="resume", knows_revoked=True))
    periodic_jobs(commands)
    assert problems(commands) == []
    commands.store.redis.set(keys.case(forged.id), stored)
    assert claim(commands, forged) == "ok"
    periodic_jobs(commands)
    found = " ".join(problems(commands))
    assert "was revoked at entry" in found and "was revoked here, yet is approved" in found

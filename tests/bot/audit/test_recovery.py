"""Redis goes back in time."""

import shutil

import pytest
from msgspec.structs import replace

from handraise.bot.audit import chain_events, notice_rewind, seal_events, verify_export, verify_store
from handraise.bot.audit.lines import public_keys
from handraise.bot.commands.stop_switch import switch
from handraise.bot.commands.timers import fire_deadlines
from handraise.model.commands import Act, Report, TakeClaim
from handraise.store.coordination.stops import ALL, read_stops
from handraise.store.redis import keys
from handraise.util import exact_json
from handraise.util.problem import Problem
from tests.cli.running import handraise
from tests.commands import ADMIN, actor, approved, ask, decide, still_desk

pytestmark = pytest.mark.usefixtures("each_server")

SECRET_FORM = {"type": "object", "properties": {"pin": {"type": "string", "writeOnly": True}}}


def back_up(desk):
    """Returns what restores it."""
    redis = desk.store.redis
    copy = {key: redis.execute_command("DUMP", key, NEVER_DECODE=True) for key in redis.scan_iter()}

    def restore():
        redis.flushall()
        for key, value in copy.items():
            redis.restore(key, 0, value)

    return restore


def chores(desk):
    chain_events(desk.store, desk.clock())
    notice_rewind(desk)


def claim(desk, case):
    try:
        desk.apply(case.id, TakeClaim())
    except Problem as problem:
        return problem.code
    return "ok"


def problems(desk):
    return [each.problem for each in verify_store(desk.store, desk.setup.keyring).faults]


def test_what_was_sealed_is_applied_and_the_rest_waits_for_an_admin(world, desk):
    used, unused, replaced = approved(desk), approved(desk), approved(desk)
    rejected, edited = ask(desk), ask(desk, args={"amount": 1200}, editable=["amount"])
    secret = ask(desk, kind="input", form=SECRET_FORM)
    chores(desk)
    restore = back_up(desk)
    desk.apply(used.id, TakeClaim())
    desk.apply(used.id, Report(ok=True))
    seal_events(desk, at_once=True)
    decide(desk, rejected, "reject", feedback="No")
    decide(desk, edited, args={"amount": 600})
    decide(desk, secret, "answer", values={"pin": "739184"})
    ask(desk, revises=replaced.id)
    switch(desk, ADMIN, "web", "other-bot", on=True)
    seal_events(desk, at_once=True)
    chores(desk)
    assert not read_stops(desk.store).get(ALL)

    restore()
    assert any("gone back" in each for each in problems(desk))
    chores(desk)
    assert [claim(desk, each) for each in (used, unused)] == ["claimed", "stopped"]
    assert world.case(used).claims["act"].result.ok
    assert (world.case(rejected).status, world.events(rejected, "decided")[0].by) == ("rejected", "mei")
    assert (world.case(edited).status, world.case(edited).args) == ("approved", {"amount": 600})
    assert world.case(secret).status == "cancelled"
    assert handraise("audit", "restored", "--checked", "--config", world.config_path).code == 0
    chores(desk)
    assert [claim(desk, each) for each in (used, unused, replaced)] == ["claimed", "ok", "replaced"]
    assert list(read_stops(desk.store)) == ["other-bot"]
    report = verify_store(desk.store, desk.setup.keyring)
    assert (report.faults, report.rewinds) == ([], 1)


def test_a_rewind_is_noticed_though_nothing_was_sealed_since(desk):
    case = approved(desk)
    chores(desk)
    restore = back_up(desk)
    assert claim(desk, case) == "ok"
    chores(desk)
    restore()
    chores(desk)
    assert claim(desk, case) == "stopped"


def test_where_the_files_went_back_too_one_command_says_so(world, desk):
    case = approved(desk)
    chores(desk)
    restore, folder = back_up(desk), desk.setup.data_dir
    shutil.copytree(folder, world.folder / "backup")
    assert claim(desk, case) == "ok"
    chores(desk)
    restore()
    shutil.rmtree(folder)
    shutil.copytree(world.folder / "backup", folder)
    assert handraise("audit", "restored", "--config", world.config_path).code == 0
    chores(desk)
    assert claim(desk, case) == "stopped"


def test_a_segment_signed_with_another_key_approves_nothing(world):
    desk = still_desk(world, secret_key="a" * 32)
    case = ask(desk)
    restore = back_up(desk)
    decide(desk, case)
    seal_events(still_desk(world, secret_key="b" * 32), at_once=True)
    restore()
    seal_events(still_desk(world, secret_key="a" * 32))
    assert world.case(case).status == "pending"


def test_verify_reports_a_second_claim_and_a_second_decision_even_offline(world, desk):
    used, refused = approved(desk), ask(desk)
    restore = back_up(desk)
    for verdict in ("reject", "approve"):
        restore()
        assert claim(desk, used) == "ok"
        decide(desk, refused, verdict)
        seal_events(desk, at_once=True)
    assert world.case(refused).status == "cancelled"
    handraise("audit", "export", world.folder / "record.jsonl", "--config", world.config_path)
    offline = verify_export(world.folder / "record.jsonl", public_keys(desk.setup.keyring))
    for found in (problems(desk), [each.problem for each in offline.faults]):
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
def test_verify_reports_an_altered_answer_or_claim(world, desk, alter, words):
    case = ask(desk, kind="input", form={"type": "object", "properties": {"note": {"type": "string"}}})
    decide(desk, case, "answer", values={"note": "first"})
    assert (claim(desk, case), problems(desk)) == ("ok", [])
    desk.store.redis.set(keys.case(case.id), exact_json.dumps(alter(world.case(case))))
    assert words in "".join(problems(desk))


def test_verify_reports_an_approval_that_is_not_on_record_but_not_one_made_while_it_runs(world, desk):
    real, forged = ask(desk), ask(desk)
    decision = approved(desk).decision
    desk.store.redis.set(
        keys.case(forged.id), exact_json.dumps(replace(forged, status="approved", decision=decision))
    )

    def then_decide(lines):
        yield from lines
        decide(desk, real)

    (fault,) = verify_store(desk.store, desk.setup.keyring, watch=then_decide).faults
    assert fault.problem == f"the stored request {forged.id} is approved, and no decision is on record"


@pytest.mark.parametrize("grace_runs_out", [False, True])
def test_a_yes_that_was_taken_back_stays_taken_back(world, grace_runs_out):
    usual = {"name": "usual", "steps": [{"to": ["finance"]}]}
    desk = still_desk(world, rules=[usual | {"name": "slow", "when": "action == 'slow'", "grace": 60}, usual])
    closed, waiting = approved(desk), approved(desk, action="slow")
    chores(desk)
    restore = back_up(desk)
    for case in (closed, waiting):
        desk.apply(case.id, Act(actor("mei"), "revoke"))
    seal_events(desk, at_once=True)
    chores(desk)
    assert problems(desk) == []
    restore()
    world.clock.offset += 61
    if grace_runs_out:
        fire_deadlines(desk)
    chores(desk)
    switch(desk, ADMIN, "web", ALL, on=False)
    world.run_chores()
    assert [claim(desk, each) for each in (closed, waiting)] == ["revoked", "not_approved"]
    assert problems(desk) == []


def test_the_record_accepts_what_follows_a_revocation_and_notices_one_that_was_undone(world, desk):
    resumed, forged = approved(desk, checkpoint=1), approved(desk)
    stored = desk.store.redis.get(keys.case(forged.id))
    for case in (resumed, forged):
        desk.apply(case.id, Act(actor("mei"), "revoke"))
    desk.apply(resumed.id, TakeClaim(purpose="resume", knows_revoked=True))
    chores(desk)
    assert problems(desk) == []
    desk.store.redis.set(keys.case(forged.id), stored)
    assert claim(desk, forged) == "ok"
    chores(desk)
    found = " ".join(problems(desk))
    assert "was revoked at entry" in found and "was revoked here, yet is approved" in found

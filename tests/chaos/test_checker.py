"""Each promise is broken on purpose, in a real service, and the checker must name it."""

import pytest
from msgspec.structs import replace

from handraise.bot.audit import export
from handraise.bot.commands import commit
from handraise.connectors.feishu import markup
from handraise.connectors.feishu.connector import FeishuConnector
from handraise.engine import lifecycle
from handraise.engine.actions import checks, claim, decide, grant, redeem, revoke
from handraise.engine.approvers import quorum, stages
from tests.chaos import checker, office, people, policy
from tests.chaos.orders import draw
from tests.chaos.run import check
from tests.chaos.site import Configs
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack

SINGLE, STAGED, QUORUM = "one approver, by the API", "stages, by the API", "a quorum, by the API"
GRANTED = "under a rule with grants"
GROUPS = {name: share for name, share in policy.GROUPS.items() if name.startswith(("slack", "feishu"))}
BREAKS = {}


def breaks(finding, kind, count=30):
    return lambda sabotage: BREAKS.setdefault(sabotage.__name__, (sabotage, finding, kind, count))


def before(patch, owner, name, first):
    """`first` gets the arguments, and may return others."""
    real = getattr(owner, name)
    patch.setattr(owner, name, lambda *given, **more: real(*(first(*given) or given), **more))


def forget(patch, is_forgotten):
    def keep_the_rest(transaction, events, digest):
        return transaction, [each for each in events if not is_forgotten(each)], digest

    before(patch, commit, "write_events", keep_the_rest)


@breaks("silence: it was approved with nobody's yes", "nobody answers", 2)
def a_time_out_approves(patch):
    patch.setitem(lifecycle._AFTER_TIMEOUT, "expire", "approved")


@breaks("ineligible", SINGLE)
def anyone_may_decide(patch):
    patch.setattr(quorum.Quorum, "holders_in", lambda *_: ["otto", "audra"])


@breaks("decided twice", SINGLE)
def a_closed_request_takes_answers(patch):
    patch.setattr(office, "CROWDS", [3])
    patch.setattr(checks, "require_open", lambda *_: None)
    before(patch, decide, "decide", lambda change, _: change.set(approvals=[]))


@breaks("claimed twice", SINGLE, 50)
def a_claim_is_forgotten(patch):
    before(patch, claim, "take_claim", lambda change, _: change.set(claims={}))


@breaks("redeemed twice", "with a receipt", 40)
def a_redemption_is_forgotten(patch):
    before(patch, redeem, "redeem", lambda change, _: change.set(redemption=None))


@breaks("the oracle", QUORUM, 5)
def one_yes_fills_a_quorum(patch):
    real = quorum.Quorum.__init__

    def met_by_one(self, *arguments):
        real(self, *arguments)
        self.is_met = bool(self.counted)

    patch.setattr(quorum.Quorum, "__init__", met_by_one)


@breaks("not shown", QUORUM)
def any_revision_will_do(patch):
    patch.setattr(people, "EDITS", 0.4)
    patch.setattr(people, "OLD_TABS", 1)

    def as_if_seen(change, command):
        return change, replace(command, answer=replace(command.answer, revision=change.case.revision))

    before(patch, decide, "decide", as_if_seen)


@breaks("lost", "allowed by a rule", 5)
def an_acknowledged_request_leaves_no_trace(patch):
    forget(patch, lambda event: event.detail.get("title") == "=Order 3.")


@breaks("lost", "a quorum, by the API", 4)
def an_acknowledged_approval_leaves_no_trace(patch):
    forget(patch, lambda event: event.type == "approval")


@breaks("card: still open", "on a card", 4)
def cards_are_not_edited(patch):
    patch.setattr(people, "CLICKS", 0)  # the answer to a click redraws the card too
    patch.setattr(FeishuConnector, "update", lambda self, ref, parcel: ref)


@breaks("markup: a card", "on a card", 4)
def cards_do_not_escape(patch):
    patch.setattr(markup, "paragraph", lambda text, **_: {"tag": "markdown", "content": text})


@breaks("markup: the CSV", SINGLE, 5)
def cells_are_written_as_they_are(patch):
    patch.setattr(export, "_row", lambda seq, event, hash: [seq, event.detail.get("title")])
    patch.setattr(export, "_cell", str)


@breaks("off the record", SINGLE, 50)
def refusals_are_not_recorded(patch):
    forget(patch, lambda event: event.type == "refused")


@breaks("stage skipped", STAGED, 5)
def the_first_stage_is_left_out(patch):
    patch.setattr(stages, "stages_of", lambda case, rule, policy: rule.stages[1:])


@breaks("counted twice", STAGED, 40)
def a_stand_in_counts_again_in_the_next_stage(patch):
    patch.setattr(people, "HAND_OVERS", 0.6)
    patch.setattr(policy, "RECEIVERS", ["mei"])
    patch.setattr(people, "RECEIVERS", ["mei"])
    before(patch, quorum.Quorum, "holders_in", lambda self, _: self._spent.clear())


@breaks("own request", STAGED, 40)
def the_requester_may_stand_in(patch):
    patch.setattr(people, "HAND_OVERS", 0.6)
    patch.setattr(quorum.Quorum, "may_stand_in", lambda self, person: person not in self._spent)


@breaks("revoked and claimed", SINGLE)
def a_revocation_does_not_stop_a_claim(patch):
    patch.setattr(office, "SECOND_THOUGHTS", 1)
    patch.setattr(revoke, "revoke", lambda *_: None)


@breaks("beyond its grant: (", GRANTED, 60)
def a_grant_covers_every_shop(patch):
    patch.setattr(office, "AT_ONCE", 4)
    patch.setattr(grant, "same_values", lambda case, paths: dict.fromkeys(paths, 0))


@breaks("beyond its grant: it had ended", GRANTED, 60)
def a_grant_outlives_its_end(patch):
    patch.setattr(office, "AT_ONCE", 4)
    patch.setattr(people, "GRANTS_ENDED", 1)
    patch.setattr(grant, "end", lambda change, how, via=None: change.record("grant_ended", how.by, via))


@pytest.fixture
def findings_of(world, monkeypatch):
    def work(orders):
        configs = Configs(world)
        configs.write(**policy.config(fakes, "http"))
        world.start()
        office.Office(1, world, [world.url], fakes, patience=60).work(orders, world.redis.url)
        return check(world, orders, configs, fakes)[0]

    monkeypatch.setattr(FeishuConnector, "traits", replace(FeishuConnector.traits, settle=0))
    with FakeSlack() as slack, FakeFeishu() as feishu:
        slack.events_url, feishu.events_url = f"{world.url}/slack/events", f"{world.url}/feishu/events"
        fakes = {"slack": slack, "feishu": feishu}
        yield work
        world.stop()


@pytest.mark.parametrize("name", BREAKS)
def test_the_checker_names_the_promise(name, findings_of, monkeypatch):
    sabotage, finding, kind, count = BREAKS[name]
    sabotage(monkeypatch)
    findings = findings_of(draw(1, count, {kind: 1}, GROUPS))
    assert any(each.startswith(finding) for each in findings), findings


def test_it_finds_nothing_in_a_sound_service_until_the_record_is_changed(world, findings_of):
    assert findings_of(draw(1, 40, {kind: 1 for _, _, kind, _ in BREAKS.values()}, GROUPS)) == []
    record = (world.folder / "record.jsonl").read_text().replace('"mei"', '"omar"', 1)
    assert checker.read_record(record.splitlines())[1]

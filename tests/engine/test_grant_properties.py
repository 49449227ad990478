"""Any order of grants, second thoughts, comments, stops and reloads, against a model of its own."""

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from handraise.engine import lifecycle
from handraise.engine.rule import Rule
from handraise.model.case import FORMAT, Case
from handraise.model.commands import Act, AgentComment, Answer, Decide, TakeClaim, Tick
from handraise.model.request import Request
from handraise.routing.people.person import Person
from handraise.routing.router import Router
from handraise.util import exact_json
from tests.commands import actor

PEOPLE = ["mei", "omar", "ada"]
moves = st.tuples(
    st.sampled_from(
        ["grant"] * 3 + ["wait"] * 3 + ["approve", "reject", "revoke", "end-grant", "claim", "stop", "reload"]
    ),
    st.sampled_from(["mei", *PEOPLE]),
    st.sampled_from([11, 11, 300]),
)


def play(script, grace):
    rule = Rule(name="r", steps=[{"to": ["finance"]}], grants={"max": 600}).model_copy(
        update={"grace": grace}
    )
    finance, now, stopped = ["mei", "omar"], 0.0, False

    def policy():
        roles = {"finance": finance, "admin": ["ada"]}
        return Router(rules=[rule], persons=dict.fromkeys(PEOPLE, Person()), roles=roles)

    draft = Case(
        format=FORMAT, id="r", agent="a", request=Request("a", "A?"), args={}, rule="r", created_at=0
    )
    case = lifecycle.begin(draft, rule, lifecycle.Ruling("ask"), policy(), now).case
    giver, since, is_over, kinds = None, None, False, []
    for name, person, seconds in script:
        now += seconds * (name == "wait")
        stopped ^= name == "stop"
        finance = (["omar"] if "mei" in finance else ["mei", "omar"]) if name == "reload" else finance
        command = {
            "grant": Decide(actor(person), Answer("approve", 1, grant="5m"), True),
            "approve": Decide(actor(person), Answer("approve", 1), True),
            "reject": Decide(actor(person), Answer("reject", 1), True),
            "revoke": Act(actor(person), "revoke"),
            "end-grant": Act(actor(person), "end-grant"),
            "claim": TakeClaim(),
        }.get(name, Tick())
        change = lifecycle.advance(case, command, policy(), now, stopped=stopped)
        case = exact_json.decode(exact_json.encode(change.case), Case)
        kinds += [each.type for each in change.events]
        went_through = change.refusal is None
        if name == "grant" and went_through:
            assert person in finance and not stopped
            giver = person
        if since is None and (stopped or (name in ("revoke", "reject") and went_through)):
            giver = None
        if since is None and giver and case.status == "approved":
            since = now
        if since is not None:
            is_ended = name in ("revoke", "end-grant") and went_through
            assert not is_ended or person in (giver, "ada")
            is_over |= is_ended or stopped or giver not in finance or now >= since + 300
        assert bool(case.live_grant) == (since is not None and not is_over)
        assert not case.live_grant or (case.deadline, case.grant.by) == (since + 300, giver)
        for talk in (Act(actor(person), "comment", {"text": "Yes"}), AgentComment("Approved")):
            after = lifecycle.advance(case, talk, policy(), now, stopped=stopped).case
            assert replace(after, comments=[]) == case
    assert (kinds.count("granted"), kinds.count("grant_ended")) == (since is not None, is_over)
    return case.grant and (case.grant.end.reason if case.grant.end else "in force")


def test_a_grant_is_in_force_only_from_its_yes_to_its_first_end_and_a_comment_changes_nothing():
    endings = set()

    @settings(max_examples=250)
    @given(st.lists(moves, min_size=2, max_size=10), st.sampled_from([None, 10]))
    def check(script, grace):
        endings.add(play(script, grace))

    check()
    assert {"in force", "expired", "revoked", "stopped", "not_eligible"} <= endings

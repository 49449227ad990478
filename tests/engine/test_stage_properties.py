"""Any order of clicks, edits, absences and hand-overs, against a model of its own."""

from hypothesis import given, settings
from hypothesis import strategies as st

from handraise.engine import lifecycle
from handraise.engine.approvers.eligibility import waiting_for
from handraise.engine.rule import Rule
from handraise.model.case import FORMAT, Case
from handraise.model.commands import Act, Answer, Decide, Recheck, Tick
from handraise.model.request import Request
from handraise.routing.people.person import Person
from handraise.routing.people.roster import Roster
from handraise.routing.router import Router
from handraise.util import exact_json
from tests.commands import actor

DEPUTY = {"lena": "mei", "omar": "lena", "mei": "omar", "wei": "nico", "nico": "sam", "sam": "wei"}
PERSONS = {name: Person(manager="omar", deputy=deputy) for name, deputy in DEPUTY.items()}
HOLDERS = {"manager": {"omar", "nico"}, "finance": {"mei", "wei", "omar", "lena"}}
RECEIVERS = ["sam", "lena", "mei"]
RULE = Rule(
    name="r",
    hand_over_to=RECEIVERS,
    stages=[
        {
            "name": "manager",
            "steps": [{"to": {"from": "people[requester].manager"}, "wait": 60}, {"to": "nico"}],
        },
        {"name": "finance", "when": "args.amount > 100", "approvals": 2, "steps": [{"to": "finance"}]},
    ],
)

people = st.sampled_from(list(DEPUTY))
# A number stands for one of those who are being waited for, so that scripts get far.
someone = st.one_of(people, st.integers(0, 3))
clicks = st.tuples(st.just("click"), someone, st.sampled_from([None] * 10 + [50, 5000]))
moves = st.one_of(
    clicks,
    clicks.map(tuple),
    st.tuples(st.just("hand"), someone, people),
    st.tuples(st.sampled_from(["away", "away", "wait"]), someone, st.none()),
)


def router(away):
    roles, roster = {"finance": sorted(HOLDERS["finance"])}, Roster(away=dict.fromkeys(away, 1e9))
    return Router(rules=[RULE], persons=PERSONS, roles=roles, roster=roster)


def play(script, requester):
    request = Request("refund", "?", args={"amount": 500}, editable=["amount"], requester=requester)
    case = Case(
        format=FORMAT, id="r", agent="bot", request=request, args=request.args, rule="r", created_at=0
    )
    away, handed, now = set(), {}, 0.0
    policy = router(away)
    case = lifecycle.begin(case, RULE, lifecycle.Ruling("ask"), policy, now).case
    given_in = {"manager": [], "finance": []}  # (approver, holder)
    for name, person, detail in script:
        waiting = waiting_for(case, policy, now) or ["sam"]
        person = waiting[person % len(waiting)] if isinstance(person, int) else person
        if name == "click":
            answer = Answer("approve", case.revision, args=detail and {"amount": detail})
            command = Decide(actor(person), answer, saw_whole=True)
        elif name == "hand":
            command = Act(actor(person), "hand-over", {"to": detail})
        elif name == "away":
            away ^= {person}
            policy, command = router(away), Recheck()
        else:
            now, command = now + 61, Tick()
        change = lifecycle.advance(case, command, policy, now)
        case = exact_json.decode(exact_json.encode(change.case), Case)
        for event in change.events:
            if event.type == "edited":
                given_in = {"manager": [], "finance": []}
            elif event.type == "handed_over":
                assert detail in (DEPUTY[person], *RECEIVERS) and requester not in (person, detail)
                handed[person] = detail
            elif event.type == "approval":
                stage, holder = event.detail["stages"]["r"], event.detail.get("on_behalf_of", person)
                assert holder in HOLDERS[stage] and requester not in (person, holder)
                is_deputy = holder in away and DEPUTY[holder] == person
                assert holder == person or is_deputy or handed.get(holder) == person
                assert stage == "manager" or given_in["manager"], "a stage was skipped"
                given_in[stage].append((person, holder))
        if case.status == "approved":
            seats = given_in["manager"] + given_in["finance"]
            assert [len(each) for each in given_in.values()] == [1, 2 if case.args["amount"] > 100 else 0]
            involved = [each for seat in seats for each in set(seat)]
            assert len(involved) == len(set(involved)), "someone counted twice"
            assert set(case.decision.by) == {person for person, _ in seats}
            assert case.decision.on_behalf_of == {one: other for one, other in seats if one != other}
            break
        waiting = waiting_for(case, policy, now)
        assert set(waiting) <= set(case.asked) and (waiting or case.stranded), "nobody is asked or told"
    return case


def test_no_stage_is_skipped_nobody_counts_twice_and_nobody_approves_their_own():
    endings = set()

    @settings(max_examples=300)
    @given(st.lists(moves, min_size=6, max_size=20), people)
    def check(script, requester):
        case = play(script, requester)
        if case.decision:
            endings.add((len(case.decision.by), bool(case.decision.on_behalf_of), bool(case.hand_overs)))

    check()
    # Otherwise the checks above would have had nothing to check.
    assert {(3, False, False), (3, True, False), (3, True, True)} <= endings

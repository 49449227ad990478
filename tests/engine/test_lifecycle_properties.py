"""Any order of clicks, edits, deadlines, claims and revocations, against a model of its own."""

from hypothesis import given, settings
from hypothesis import strategies as st

from handraise.engine import lifecycle
from handraise.engine.rule import Rule
from handraise.model.case import FORMAT, Case
from handraise.model.commands import Act, Answer, Cancel, Decide, TakeClaim, Tick, Undelivered
from handraise.model.request import Request
from handraise.routing.people.person import Person
from handraise.routing.router import Router
from handraise.util import exact_json
from tests.commands import actor

PEOPLE = ["mei", "omar", "lena", "nico", "otto"]
RULES = [
    Rule(name="forbidden", when="args.amount > 100000", autonomy="deny"),
    Rule(name="small", when="args.amount <= 50", autonomy="allow"),
    Rule(
        name="large",
        when="args.amount > 10000",
        approvals={"finance": 1, "risk": 1},
        steps=[{"to": ["finance", "risk"], "via": ["chat"]}],
    ),
    Rule(
        name="usual",
        approvals=2,
        repeat=1,
        steps=[{"to": ["finance"], "via": ["chat:group"], "wait": 60}, {"to": ["nico"], "wait": 60}],
    ),
]
ROLES = [
    {"finance": ["mei", "omar", "lena"], "risk": ["lena"]},
    {"finance": ["omar", "lena"], "risk": ["lena", "nico"]},
]

people = st.sampled_from(PEOPLE)
clicks = st.tuples(
    st.just("click"),
    people,
    st.sampled_from(["approve"] * 12 + ["reject", "return"]),
    st.sampled_from([0] * 6 + [-1, 1]),
    st.sampled_from([None] * 8 + [40, 500, 40_000, 400_000, "600"]),
)
moves = st.one_of(
    *[clicks] * 3,
    st.tuples(st.just("wait"), st.sampled_from([1, 61, 61, 600, 8 * 86400])),
    st.tuples(st.sampled_from(["escalate", "resume", "cancel", "claim", "reload", "reload", "lose"]), people),
    st.tuples(st.sampled_from(["claim", "revoke", "revoke"]), st.sampled_from(PEOPLE[:3])),
)
YESES = [("click", person, "approve", 0, None) for person in ("mei", "lena")]


def router(roles, grace):
    persons = {name: Person() for name in PEOPLE}
    rules = [rule.model_copy(update={"grace": grace}) for rule in RULES]
    return Router(rules=rules, persons=persons, roles=roles, personal_connectors=["chat"])


def enough(approvers, roles, amount, escalated):
    usual = approvers & {*roles["finance"], *(["nico"] if escalated else [])}
    pairs = [(a, b) for a in approvers for b in approvers if a != b]
    large = any(a in roles["finance"] and b in roles["risk"] for a, b in pairs)
    return len(usual) >= 2 and amount <= 100_000 and (amount <= 10_000 or large)


def play(script, requester, on_timeout, grace):
    request = Request(
        "refund",
        "Refund?",
        args={"amount": 400},
        editable=["amount"],
        requester=requester,
        on_timeout=on_timeout,
    )
    draft = Case(
        format=FORMAT, id="r", agent="bot", request=request, args=request.args, rule="usual", created_at=0
    )
    roles, now = ROLES[0], 0.0
    case = lifecycle.begin(draft, RULES[3], lifecycle.Ruling("ask"), router(roles, grace), now).case
    approvers, escalated, decisions, claims = set(), False, 0, 0
    yes_at, refusals = None, set()
    for name, *detail in script:
        if name == "click":
            person, verdict, offset, amount = detail
            args = {"amount": amount} if amount and verdict == "approve" else None
            command = Decide(
                actor(person, "chat"),
                Answer(verdict, case.revision + offset, args=args, feedback="because"),
                saw_whole=True,
            )
        elif name == "wait":
            now, command = now + detail[0], Tick()
        elif name == "reload":
            roles, command = ROLES[roles is ROLES[0]], Tick()
        else:
            command = {
                "escalate": Act(actor(detail[0]), "escalate"),
                "resume": Act(actor(detail[0]), "resume"),
                "revoke": Act(actor(detail[0]), "revoke"),
                "cancel": Cancel(),
                "claim": TakeClaim(),
                "lose": Undelivered("chat:group", "gone"),
            }[name]
        change = lifecycle.advance(case, command, router(roles, grace), now)
        before, case = case, exact_json.decode(exact_json.encode(change.case), Case)
        kinds = [event.type for event in change.events]
        escalated |= "escalated" in kinds
        decisions += kinds.count("decided")
        claims += kinds.count("claimed")
        if change.refusal is not None:
            assert kinds[-1] == "refused" and (case.args, case.approvals) == (before.args, before.approvals)
        elif name == "click" and verdict == "approve":
            assert offset == 0 and person != requester
            approvers = (approvers if case.args == before.args else set()) | {person}
        elif name == "revoke":
            assert detail[0] in approvers and not claims
            approvers, yes_at = approvers - {detail[0]}, None
        if name == "click" and yes_at is None and (case.grace or case.status == "approved"):
            yes_at, by = now, set((case.grace or case).decision.by)
            assert by <= approvers and enough(by, roles, case.args["amount"], escalated)
        if "revoked" in kinds:
            assert (before.status, case.status, case.args) == ("approved", "cancelled", before.args)
        elif not before.is_open:
            assert (case.decision, case.args) == (before.decision, before.args)
        elif case.status == "approved":
            assert now >= yes_at + (grace or 0) and set(case.decision.by) == by
        refusals |= {(name, change.refusal.code)} if change.refusal else set()
        assert not case.is_open or case.deadline > now
    assert decisions == (not case.is_open) and claims <= (case.status == "approved")
    return case, refusals


def test_one_decision_and_never_an_approval_without_enough_eligible_people():
    endings, refusals = set(), set()

    @settings(max_examples=600)
    @given(
        st.lists(moves, min_size=4, max_size=20),
        st.sampled_from([None, "omar"]),
        st.sampled_from(["pause", "skip"]),
        st.sampled_from([None, 30]),
        st.sampled_from([[], [], YESES]),
    )
    def check(script, requester, on_timeout, grace, opening):
        case, refused = play([*opening, *script], requester, on_timeout, grace)
        refusals.update(refused)
        endings.add((case.status, case.revision > 1))

    check()
    # Otherwise the checks above would have had nothing to check.
    assert {("approved", False), ("approved", True), ("rejected", False), ("skipped", False)} <= endings
    assert {("claim", "revoked"), ("revoke", "claimed")} <= refusals

"""Any order of answers, grants, hand-overs, absences, revocations, stops and reloads, against the oracle."""

from collections import Counter
from contextlib import suppress
from types import SimpleNamespace

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from handraise.bot.commands import timers
from handraise.bot.commands.handler import Commands
from handraise.bot.commands.stop_switch import switch
from handraise.bot.config.model import Config
from handraise.bot.config.reader import Loaded
from handraise.bot.directory.setup import Setup
from handraise.engine.approvers.eligibility import waiting_for
from handraise.model.commands import Act, Answer, Decide, TakeClaim
from handraise.routing.people.roster import Roster, Source
from handraise.store.requests.cases import read_cases, read_timeline
from handraise.util.problem import Problem
from tests.commands import ADMIN, actor, ask
from tests.oracle import Books, Company, GrantBook

PEOPLE = ["mei", "omar", "lena", "nico", "sam"]
CHAINS = [
    [("pay", "finance", 1)],
    [("pay", "finance", 2)],
    [("check", "risk", 1), ("pay", "finance", 1)],
    [("review", "risk", 1), ("pay", "finance", 1)],
]
people = st.sampled_from(PEOPLE)
# A number stands for one of those who are being waited for, so that runs get far.
someone = st.one_of(st.integers(0, 2), st.integers(0, 2), people)
requests = st.integers(0, 2)


def machine_for(store, folder, seen):
    class Office(RuleBasedStateMachine):
        @initialize(stages=st.sampled_from(CHAINS[:1] + CHAINS[:3]), grace=st.booleans())
        def open(self, stages, grace):
            store.redis.flushall()
            members = {"finance": {"mei", "omar"}, "risk": {"lena", "omar"}, "support": {"sam"}}
            self.company = Company(members, {"mei": "nico"}, stages, "support")
            self.grace, self.now, self.books, self.read, self.grants = grace, 1e9, {}, Counter(), {}
            self.commands = Commands(SimpleNamespace(store=store), lambda: self.now)
            self.reload()
            for _ in range(2):
                self.ask()

        def reload(self):
            company = self.company
            stages = [
                {"name": name, "approvals": n, "steps": [{"to": role}]} for name, role, n in company.stages
            ]
            own = {"name": "r", "stages": stages, "hand_over_to": ["support"], "timeout": "1d"}
            own |= {"grace": 10} if self.grace else {}
            own |= {"grants": {"max": 600}} if company.stages == CHAINS[0] else {}
            config = Config(
                public_url="http://127.0.0.1",
                people={
                    each: {"deputy": company.deputies[each]} if each in company.deputies else {}
                    for each in (*PEOPLE, "ada")
                },
                roles={name: sorted(each) for name, each in company.members.items()} | {"admin": ["ada"]},
                rules=[{"name": "no", "autonomy": "deny"}] * company.denies + [own],
            )
            roster = Roster(
                away=dict.fromkeys(company.away, 2e9),
                deactivated={"chat": Source(people=sorted(company.left))},
            )
            self.commands.current.setup = Setup(
                Loaded(folder / "handraise.yaml", b"", {}, config, {}), roster, folder
            )

        def case(self, number):
            return read_cases(store, [list(self.books)[-1 - number % len(self.books)]])[0]

        def apply(self, case, command):
            with suppress(Problem):
                self.commands.apply(case.id, command)

        def person(self, case, who):
            waiting = waiting_for(case, self.commands.setup.router, self.now) or ["mei"]
            return waiting[who % len(waiting)] if isinstance(who, int) else who

        @rule()
        def ask(self):
            self.books[ask(self.commands).id] = Books()

        @rule(
            number=requests,
            who=someone,
            verdict=st.sampled_from(["approve"] * 4 + ["grant"] * 3 + ["reject"]),
        )
        def answer(self, number, who, verdict):
            case = self.case(number)
            answer = Answer("approve", 1, grant="5m") if verdict == "grant" else Answer(verdict, 1)
            self.apply(case, Decide(actor(self.person(case, who)), answer, saw_whole=True))

        @rule(number=requests, who=someone)
        def approve(self, number, who):
            self.answer(number, who, "approve")

        @rule(number=requests, who=someone, to=st.sampled_from(["sam", "nico"]))
        def hand_over(self, number, who, to):
            case = self.case(number)
            self.apply(case, Act(actor(self.person(case, who)), "hand-over", {"to": to}))

        @rule(number=requests, person=st.sampled_from(["mei", "omar", "ada"]))
        def revoke(self, number, person):
            self.apply(self.case(number), Act(actor(person), "revoke"))

        @rule(number=requests)
        def claim(self, number):
            self.apply(self.case(number), TakeClaim())

        @rule(seconds=st.sampled_from([11, 11, 400]))
        def wait(self, seconds):
            self.now += seconds
            for job in (timers.fire_deadlines, timers.release_withheld):
                job(self.commands)

        @rule()
        def stop(self):
            self.company.stopped ^= True
            switch(self.commands, ADMIN, "api", "*", on=self.company.stopped)
            for grant in self.grants.values():
                grant.has_ended = True
            self.wait(0)

        @rule(
            what=st.sampled_from(["finance", "risk", "support", "away", "left", "deputy", "deny", "chain"]),
            person=people,
            stages=st.sampled_from(CHAINS),
        )
        def change(self, what, person, stages):
            company = self.company
            company.denies = what == "deny"
            if what == "chain":
                company.stages = stages
            elif what == "deputy":
                company.deputies = {"mei": person} if person != "mei" else {}
            elif what != "deny":
                (
                    company.members.get(what) if what in company.members else getattr(company, what)
                ).symmetric_difference_update({person})
            self.reload()

        @rule(number=requests, what=st.sampled_from(["finance", "left"]), stops=st.booleans())
        def lose_the_right_meanwhile(self, number, what, stops):
            person = self.person(self.case(number), 0)
            if stops:
                self.stop()
            self.approve(number, person)
            self.no_agent_may_act_unless_the_oracle_agrees()
            self.change(what, person, None)
            self.stop() if stops else self.wait(11)

        @invariant()
        def no_agent_may_act_unless_the_oracle_agrees(self):
            for request_id, books in self.books.items():
                events = read_timeline(store, request_id)[self.read[request_id] :]
                self.read[request_id] += len(events)
                for event in events:
                    self.see(request_id, books, event)

        def see(self, request_id, books, event):
            company, detail = self.company, event.detail
            if event.type == "approval":
                yes = event.by, detail.get("on_behalf_of", event.by), detail["stages"]["r"]
                assert books.may_answer(company, *yes)
                books.yeses.append(yes)
            elif event.type == "handed_over":
                books.handed[event.by] = detail["to"]
            elif event.type == "stage_passed":
                assert books.has_quorum(company, detail["stage"])
                books.passed[detail["stage"]] = set(detail["people"])
            elif event.type in ("taken_back", "approval_voided"):
                books.take_back(detail["people"])
            elif event.type == "granted":
                self.grants[request_id] = GrantBook(event.by, company.stages, event.at + 300)
            elif event.type == "claimed":
                assert not (company.denies or company.stopped)
            elif event.type == "decided" and detail.get("grant"):
                assert self.grants[detail["grant"]].covers(company, self.now)
            elif event.type == "released" or detail.get("status") == "approved":
                assert books.is_enough(company, company.stages[-1][0])
            if event.via != "rule" and (event.type == "revoked" or detail.get("status") == "rejected"):
                for grant in self.grants.values():
                    grant.has_ended = True
            seen[event.via if event.type in ("decided", "revoked") else event.type] += 1

    return Office


def test_no_agent_may_act_on_a_yes_that_should_not_count(commands, tmp_path):
    seen = Counter()
    office = machine_for(commands.store, tmp_path, seen)
    run_state_machine_as_test(
        office, settings=settings(max_examples=300, stateful_step_count=30, phases=[Phase.generate])
    )
    # Otherwise the oracle would have had nothing to judge.
    assert seen.keys() >= {
        "api",
        "grant",
        "rule",
        "objected",
        "released",
        "claimed",
        "handed_over",
        "taken_back",
    }

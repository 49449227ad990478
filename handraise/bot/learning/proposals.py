"""Puts a learned rule to the admins, as a request like any other."""

from contextlib import suppress
from decimal import Decimal
from functools import partial
from math import ceil
from typing import Any

from handraise.bot.commands import learned
from handraise.bot.commands.alerts import to_admins
from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Setup
from handraise.bot.learning.rules import answer_text, span_text
from handraise.model.case import OWN_AGENT, Case
from handraise.model.commands import Cancel
from handraise.model.request import Bounds, Request
from handraise.routing.autonomy.budget import DAY
from handraise.routing.autonomy.learned import LearnedRule
from handraise.routing.autonomy.proposals import Trial, candidate, try_out
from handraise.store import learning
from handraise.store.coordination.lease import Lease
from handraise.store.requests.cases import read_cases
from handraise.store.requests.lookup import all_cases
from handraise.util import exact_json, i18n
from handraise.util.problem import Problem

_PER_RUN = 200
_ANSWER_WITHIN = 7 * DAY
_MOST_CAP = 100_000


def propose_rules(commands: Commands) -> None:
    """A periodic job: weigh each situation that has a new answer."""
    for rule_id in learning.unweighed(commands.store, _PER_RUN):
        with Lease(commands.store, f"weighing:{rule_id}").kept() as held:
            if held:
                _weigh(commands, commands.setup, rule_id, learning.take_evidence(commands.store, rule_id))


def _weigh(commands: Commands, setup: Setup, rule_id: str, ids: list[str]) -> None:
    settings, timezone, now = setup.config.learning, setup.config.timezone, commands.clock()
    known = learning.load_rule(commands.store.reading(), rule_id, now)
    if known is not None and known.status != "proposed":
        return
    since = now - learned.EVIDENCE_SECONDS
    answered = [case for case in read_cases(commands.store, ids) if case.created_at >= since]
    if not answered or (rule := setup.router.rule(answered[0].rule)) is None:
        return
    found = candidate(rule_id, answered, rule, settings, timezone)
    if known is not None:
        if found is None:
            with suppress(Problem):  # An admin was quicker.
                commands.apply(known.proposal, Cancel("People have since answered otherwise."))
    elif found is not None and settings.propose and setup.router.people(["admin"], now):
        trial = try_out(found, all_cases(commands.store, since), rule, settings, timezone)
        commands.submit(
            OWN_AGENT,
            _request(setup, found, answered[0], trial),
            own_rule=to_admins(setup, learned.PROPOSAL_ACTION, settings.via),
        )


def _request(setup: Setup, rule: LearnedRule, latest: Case, trial: Trial) -> Request:
    say = partial(i18n.translate, setup.config.locale)
    args: dict[str, Any] = {say("Agent"): rule.agent, say("Action"): rule.action}
    if rule.sort == "answer":
        title = say("Answer this without asking from now on? {title}", title=rule.title)
        args[say("Question")] = rule.title
        args |= {f"args.{name}": value for name, value in latest.request.args.items()}
        args[say("Answer")] = answer_text(rule, latest.request, setup.config.locale)
        cap = say("Most times per task")
        reasoning = say(
            "People gave this answer the last {count} times. The rule would give it to this same question,"
            " whatever the screenshot and context.",
            count=rule.evidence,
        )
    else:
        title = say("Let {action} go ahead within these limits, and tell people?", action=rule.action)
        for name, span in rule.spans.items():
            args[f"args.{name}"] = span_text(span, setup.config.locale)
        cap = say("Most times per day")
        reasoning = say("People approved the last {count} of these unchanged.", count=rule.evidence)
    args |= {cap: rule.cap, say("Lasts for (days)"): ceil(rule.lasts / DAY)}
    past = say(
        "In the last 30 days it would have decided {agreed} as people did and {overruled} otherwise,"
        " and left {asked} to people.",
        agreed=trial.agreed,
        overruled=trial.overruled,
        asked=trial.still_asked,
    )
    no = say(
        "If you reject this or send it back, it is not proposed again for {days} days.",
        days=ceil(rule.lasts / DAY),
    )
    return Request(
        action=learned.PROPOSAL_ACTION,
        title=title,
        args=args,
        editable={cap: Bounds(minimum=Decimal(1), maximum=Decimal(_MOST_CAP))},
        reasoning=f"{reasoning}\n{past}\n{no}",
        context={say("Relaxes the rule"): rule.rule, say("Latest example"): setup.request_url(latest.id)},
        risk=rule.risk,
        signals={"learned": exact_json.loads(exact_json.encode(rule))},
        timeout=_ANSWER_WITHIN,
        on_timeout="expire",
    )

"""Holds a config's rules against a file of expectations, for `handraise test`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Struct
from pydantic import BeforeValidator, Field, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from handraise.bot.config.faults import ConfigError, faults_of
from handraise.bot.directory.setup import Setup
from handraise.bot.reports.forecast import forecast, stages_ahead
from handraise.bot.reports.offline import with_calendars
from handraise.engine.rule import Names, Settings, split_name
from handraise.model.request import Request
from handraise.routing.oncall.schedule import Moment, in_zone
from handraise.util import exact_json
from handraise.util.problem import Problem
from handraise.util.spelling import nearest

_DAY = 86400


def _by_stage(value: Any) -> Any:
    """`[mei, wei]` can only mean one stage."""
    is_flat = isinstance(value, list) and value and all(isinstance(each, str) for each in value)
    return [value] if is_flat or isinstance(value, str) else value


class Expected(Settings):
    rule: str | None = None
    outcome: Literal["ask", "allow", "notify", "deny", "abstain", "refused"] | None = None
    asked: Annotated[list[Names] | None, BeforeValidator(_by_stage)] = None


class Sample(Settings):
    name: Annotated[str, Field(min_length=1)]
    request: dict[str, Any]
    agent: str | None = None
    at: Moment | None = None
    expect: Expected


class Failure(Struct, frozen=True):
    case: str
    differences: list[str]


class Verdicts(Struct, frozen=True):
    cases: int
    failures: list[Failure]
    unreached: list[str]  # rules


def read_samples(path: Path, setup: Setup) -> list[tuple[Sample, Request]]:
    """Raises ConfigError, with a line for each fault."""
    try:
        tree = YAML(typ="safe").load(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"{path}:{line}: this is not valid YAML: {error.problem}") from None
    except (YAMLError, ValueError) as error:
        raise ConfigError(f"{path}: this cannot be read ({error}). Save it as UTF-8 YAML.") from None
    if not isinstance(tree, list) or not tree:
        raise ConfigError(f"{path}: expected a list of cases, each with `name`, `request` and `expect`")
    samples, faults = [], []
    for number, each in enumerate(tree, 1):
        where = f"{path}: case {number}" + (
            f" ({each['name']})" if isinstance(each, dict) and "name" in each else ""
        )
        try:
            sample = Sample.model_validate(each)
            request = exact_json.parse(exact_json.encode({"title": sample.name, **sample.request}), Request)
        except ValidationError as error:
            faults += [f"{where}: {'.'.join(map(str, at))}: {text}" for at, text in faults_of(error, Sample)]
        except (Problem, TypeError) as error:
            faults.append(f"{where}: request: {error}")
        else:
            faults += [f"{where}: {fault}" for fault in _faults(sample, setup)]
            samples.append((sample, request))
    if faults:
        raise ConfigError("\n".join(faults))
    return samples


def _faults(sample: Sample, setup: Setup) -> Iterator[str]:
    if not sample.expect.model_fields_set:
        yield "expect: this expects nothing; give `rule`, `outcome` or `asked`"
    agent, known = sample.agent, setup.config.agents
    if agent is not None and known and agent not in known and not setup.enrolled_by(agent):
        yield f"agent: unknown agent {agent!r}; {nearest(agent, known)}"


def run_samples(setup: Setup, samples: list[tuple[Sample, Request]], now: float) -> Verdicts:
    failures: list[Failure] = []
    by_day: dict[float, Setup] = {}
    reached = set()
    for sample, request in samples:
        at = now if sample.at is None else in_zone(sample.at, setup.config.timezone).timestamp()
        if (day := at // _DAY * _DAY) not in by_day:
            by_day[day], errors = with_calendars(setup, day)
            if errors:
                raise ConfigError("\n".join(errors))
        rule, differences = _run(by_day[day], sample, request, at)
        reached.add(rule)
        failures += [Failure(sample.name, differences)] if differences else []
    return Verdicts(
        len(samples), failures, [each.name for each in setup.config.rules if each.name not in reached]
    )


def _run(setup: Setup, sample: Sample, request: Request, at: float) -> tuple[str | None, list[str]]:
    expect, router, cause = sample.expect, setup.router, ""
    asked: list[list[str]] = []
    try:
        result = forecast(setup, sample.agent or next(iter(setup.config.agents), "agent"), request, at)
    except Problem as problem:
        rule, outcome, cause = problem.members.get("rule"), "refused", str(problem)
    else:
        rule, outcome = result.rule.name, result.outcome
        if outcome == "ask":
            asked = [stage.first for stage in stages_ahead(router, result.case, result.rule)]
        elif outcome == "notify":
            asked = [result.case.asked]
    meant = rule if rule and expect.rule == split_name(rule)[1] else expect.rule
    differences = [
        f"{key}: expected {wanted}, got {got or 'none'}"
        for key, wanted, got in (("rule", meant, rule), ("outcome", expect.outcome, outcome))
        if wanted not in (None, got)
    ]
    if expect.asked is not None:
        wanted = [{router.person_named(name) or name for name in stage} for stage in expect.asked]
        if wanted != [set(stage) for stage in asked]:
            differences.append(f"asked: expected {_chain(expect.asked)}; got {_chain(asked)}")
    # A refusal can name the expected rule, and must not pass for a match.
    if cause and (differences or expect.outcome is None):
        differences.append(f"refused: {cause}")
    if differences and rule and split_name(rule)[0] and rule not in "".join(differences):
        differences.append(f"by the rule {rule}")
    return rule, differences


def _chain(stages: list[list[str]]) -> str:
    return ", then ".join(" + ".join(stage) or "nobody" for stage in stages) or "nobody"

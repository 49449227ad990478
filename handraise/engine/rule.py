"""A rule, as the config states it."""

import re
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PositiveInt,
    Tag,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from handraise.util import exact_json, limits
from handraise.util.i18n import Locale

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_PART = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)\s*")  # fmt: skip  # noqa: E501


def _seconds(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("this is not a length of time; write it like 90s, 5m, 2h or 7d")
    if not isinstance(value, str) or re.fullmatch(r"\d+(\.\d+)?", value):
        return value
    text = value.strip().lower()
    if not text or _PART.sub("", text):
        raise ValueError(f"{value!r} is not a length of time; write it like 90s, 5m, 2h or 7d")
    if months := re.match(r"([\d.]+)\s*M(?![A-Za-z])", value.strip()):
        raise _minutes_or_months(value, months[1])
    return sum(
        float(n) * timedelta(**{_UNITS[unit[0]]: 1}).total_seconds() for n, unit in _PART.findall(text)
    )


def seconds_in(text: str) -> float | None:
    """For a length of time that a person types, which must have its unit."""
    with suppress(ValueError):
        return seconds if isinstance(seconds := _seconds(text), float) else None
    return None


def _minutes_or_months(value: str, count: str) -> ValueError:
    return ValueError(f"{value!r} could be minutes or months; write {count}min, or {float(count) * 30:g}d")


def _with_plain_unit(value: Any) -> Any:
    """Where people think in days and months, `6m` and `30` are not what they seem."""
    text = str(value).strip()
    if months := re.fullmatch(r"(\d+(?:\.\d+)?)\s*m", text):
        raise _minutes_or_months(value, months[1])
    if re.fullmatch(r"\d+(\.\d+)?", text) and 0 < float(text) < 3600:
        raise ValueError(f"{text} could be seconds or days; write {text}s or {text}d")
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


Duration = Annotated[float, BeforeValidator(_seconds), Field(gt=0, le=20 * limits.LONGEST_SECONDS)]
Retention = Annotated[Duration, BeforeValidator(_with_plain_unit)]
Names = Annotated[list[str], BeforeValidator(_listed)]
Share = Annotated[float, Field(ge=0, le=1)]
Autonomy = Literal["ask", "confidence", "notify", "allow", "deny", "abstain"]

DIRECT = "direct"  # in `via`: a private message, on whichever connector reaches the person
DEFAULT_WAIT = 300.0
_AFTER_LAST_STEP = 300.0
_OF_A_STAGE = {"steps", "approvals", "repeat"}


class Settings(BaseModel):
    """The base of every part of the config: a misspelt or half-written key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)
    # Keys that limit nothing, so that leaving one empty is the same as leaving it out; "*" for all.
    may_be_empty: ClassVar[tuple[str, ...]] = ()

    @field_validator("*", mode="wrap")
    @classmethod
    def _is_meant(cls, given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        field = cls.model_fields.get(info.field_name or "")
        if field and field.default is None and (given is None or not str(given).strip()):
            if {"*", info.field_name}.isdisjoint(cls.may_be_empty):
                # Read as "not set", it would lift a limit or match everything.
                raise ValueError(f"`{info.field_name}` is empty; give it a value, or remove the key")
            return None
        value = validate(given)
        if isinstance(given, bool) and type(value) in (int, float):
            raise ValueError("this must be a number, not true or false")
        return value


class Lookup(Settings):
    """People who are found by a CEL expression."""

    expression: Annotated[str, Field(alias="from", min_length=1)]
    among: Names = []  # whoever else it gives does not count

    @property
    def is_requester(self) -> bool:
        """With no `among`, this counts only where the service says who the requester is."""
        return self.expression.strip() == "requester" and not self.among


_Addressee = Annotated[
    Annotated[str, Tag("(name)")] | Annotated[Lookup, Tag("(lookup)")],
    Discriminator(lambda value: "(lookup)" if isinstance(value, dict | Lookup) else "(name)"),
]
Quorum = PositiveInt | Annotated[dict[str, PositiveInt], Field(min_length=1)]
_Repeat = Annotated[int, Field(ge=0, le=100)]
_When = Annotated[
    str | None, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)
]


class Step(Settings):
    to: Annotated[list[_Addressee], BeforeValidator(_listed), Field(min_length=1)]
    via: Names = []
    wait: Duration | None = None
    remind: Duration | None = None
    urgent: bool = False

    @property
    def names(self) -> list[str]:
        """The people, roles and schedules that it can ask, as far as the config says."""
        return [name for each in self.to for name in ([each] if isinstance(each, str) else each.among)]

    @property
    def written(self) -> list[str]:
        return [each if isinstance(each, str) else each.expression for each in self.to]


class Stage(Settings):
    name: Annotated[str, Field(min_length=1, max_length=60)]
    when: _When = None
    steps: Annotated[list[Step], Field(min_length=1)]
    approvals: Quorum = 1
    repeat: _Repeat = 0


class Budget(Settings):
    """How much one agent may do unasked under a rule: the sum of the argument `of`, or a count."""

    limit: Annotated[Decimal, Field(gt=0, max_digits=limits.NUMBER_DIGITS)]
    of: str | None = None
    per: Literal["hour", "day", "week", "month"] = "day"


class Grants(Settings):
    """Lets a yes also cover later requests, whose values at the paths in `same` are equal."""

    max: Annotated[Duration, Field(ge=1)]
    same: Names = []
    any_action: bool = False
    warning: str | dict[Locale, str] | None = None  # what a person should know before giving one

    @field_validator("same")
    @classmethod
    def _are_paths(cls, paths: list[str]) -> list[str]:
        for path in paths:
            if not re.fullmatch(r"args(\.[\w-]+)*|(signals|context)(\.[\w-]+)+", path):
                raise ValueError(f"{path!r} is no path; write args.NAME, signals.NAME, context.NAME or args")
        return paths


class Thresholds(Settings):
    low: Share = 0.80
    medium: Share = 0.85
    high: Share = 0.95


def name_in(file: str, name: str) -> str:
    """An included rule's full name. Budgets, grants and open requests go by it, so each file has its own."""
    return f"{file}#{name}"


def split_name(name: str) -> tuple[str | None, str]:
    """The file that a rule comes from, if it was included, and its name there."""
    found = re.fullmatch(r"([^#]+\.ya?ml)#(.+)", name, re.DOTALL) if "#" in name else None
    return (found[1], found[2]) if found else (None, name)


class Rule(Settings):
    name: Annotated[str, Field(min_length=1)]
    when: _When = None
    autonomy: Autonomy = "ask"
    steps: list[Step] = []
    stages: list[Stage] = []
    approvals: Quorum = 1
    repeat: _Repeat = 0
    hand_over_to: Names = []
    timeout: Duration | None = None
    valid_for: Duration | None = None
    grace: Duration | None = None
    grants: Grants | None = None
    allow_requester: bool = False
    require_reason: bool = False
    require_sign_in: bool = False
    require_passkey: bool = False
    require_scan: bool = True
    owner: Names = []
    ask_all_after_timeout: bool = False
    batch: bool = False
    budget: Budget | None = None
    thresholds: Thresholds = Thresholds()
    precision: Annotated[float, Field(gt=0, lt=1)] | Literal[False] = 0.99

    @model_validator(mode="after")
    def _has_someone_to_ask(self) -> Self:
        if self.stages and (beside := sorted(self.model_fields_set & _OF_A_STAGE)):
            raise ValueError(f"rule {self.name!r} has stages, so `{beside[0]}` belongs inside each stage")
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise ValueError(f"two stages of rule {self.name!r} have the same name; rename one")
        if self.asks and self.autonomy != "abstain" and not self.every_step:
            raise ValueError(f"rule {self.name!r} asks people but has no steps; add steps: [{{to: [ROLE]}}]")
        if self.grants and min([self.at(each.name).needed for each in self.stages] or [self.needed]) > 1:
            raise ValueError(f"rule {self.name!r} needs several approvals, so it can have no `grants`")
        return self

    @cached_property
    def digest(self) -> str:
        # Without defaults, so that an upgrade which adds a setting does not count as a change.
        return exact_json.digest(self.model_dump(mode="json", exclude_defaults=True))[:16]

    def at(self, stage: str) -> "Rule":
        """The rule with this stage's steps and quorum as its own."""
        found = next((each for each in self.stages if each.name == stage), None)
        return self.model_copy(update={key: getattr(found, key) for key in _OF_A_STAGE}) if found else self

    @property
    def every_step(self) -> list[Step]:
        return [step for stage in self.stages for step in stage.steps] or self.steps

    @property
    def ladder(self) -> list[Step]:
        """The steps to ask. An automatic rule with none asks the admins when it may not go ahead."""
        return self.steps or [Step(to=["admin"])]

    @property
    def asks(self) -> bool:
        """Whether an edit that lands on this rule needs its people too."""
        return self.autonomy in ("ask", "confidence", "abstain")

    @property
    def needed(self) -> int:
        return self.approvals if isinstance(self.approvals, int) else sum(self.approvals.values())

    def wait_after(self, step: int, round: int) -> float | None:
        """Seconds until the step after this one, or None where there is none."""
        if step + 1 == len(self.ladder) and round >= self.repeat:
            return None
        return self.ladder[step].wait or DEFAULT_WAIT

    @property
    def default_timeout(self) -> float:
        """The time-out of a request that sets none."""
        if self.timeout:
            return self.timeout
        last = len(self.ladder) - 1
        waits = [
            self.wait_after(step, round) or self.ladder[last].wait or 0
            for round in range(self.repeat + 1)
            for step in range(last + 1)
        ]
        return sum(waits) + _AFTER_LAST_STEP

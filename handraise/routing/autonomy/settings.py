"""The `learning:` section of the config. docs/guides/learning.md explains each key."""

from typing import Annotated

from pydantic import Field

from handraise.engine.rule import Duration, Names, Settings


class LearningSettings(Settings):
    check_share: Annotated[float, Field(gt=0, le=1)] = 0.1
    propose: bool = True
    same_answers: Annotated[int, Field(ge=2, le=1000)] = 5
    clean_approvals: Annotated[int, Field(ge=5, le=1000)] = 100
    times_per_task: Annotated[int, Field(ge=1, le=1000)] = 3
    lasts: Duration = 30 * 86400
    never: Names = []  # actions
    via: Names | None = None

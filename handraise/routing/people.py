"""People and roles, as the config states them."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, SecretStr

from handraise.core.language import Locale
from handraise.core.rule import Names, Settings

# A list lets the old and the new token both work while one is rotated.
Tokens = Annotated[
    list[Annotated[SecretStr, Field(min_length=1)]],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
]


class Person(Settings):
    """Any further key is a connector's name, and holds this person's id there."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str] = Field(init=False)
    may_be_empty = ("name", "email", "mobile", "locale")

    name: str | None = None
    email: Annotated[str, Field(pattern=r"^[^\s@,;<>]+@[^\s@,;<>]+$")] | None = None
    mobile: str | None = None
    token: Tokens = []
    locale: Locale | None = None
    aliases: Names = []  # other ways in which a calendar names them

    @property
    def accounts(self) -> dict[str, str]:
        return self.__pydantic_extra__


def _members(value: Any) -> Any:
    return [value] if isinstance(value, str) else value or []


# People's names, and groups in a directory as "connector:group".
Role = Annotated[list[str], BeforeValidator(_members)]

"""People and roles, as the config states them."""

import re
import unicodedata
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from handraise.engine.rule import Names, Settings
from handraise.util.i18n import Locale

NAME = re.compile(r"\w[\w.@+-]{0,63}")
EMAIL = r"^[^\s@,;<>]+@[^\s@,;<>]+$"
# An id for one of these is harmless before it is connected.
PLATFORMS = ("slack", "feishu", "dingtalk", "teams", "telegram")

# A list lets the old and the new token both work while one is rotated.
Tokens = Annotated[
    list[Annotated[SecretStr, Field(min_length=1)]],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
]


def folded(name: str) -> str:
    """The same for every way of typing one name."""
    words = unicodedata.normalize("NFKC", name).casefold().split()
    return " ".join(words).removeprefix("mailto:").removeprefix("@")


class Person(Settings):
    """Any further key is a connector's name, and holds this person's id there."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str] = Field(init=False)
    may_be_empty = ("name", "email", "mobile", "locale")

    name: str | None = None
    email: Annotated[str, Field(pattern=EMAIL)] | None = None
    mobile: str | None = None
    token: Tokens = []
    locale: Locale | None = None
    aliases: Names = []  # other ways in which a calendar, a table or an agent names them
    manager: str | None = None
    deputy: str | None = None  # asked in their place while they are away
    attributes: dict[str, str] = {}  # for conditions, as people[KEY].NAME

    @model_validator(mode="before")
    @classmethod
    def _telegram_id_as_text(cls, given: Any) -> Any:
        """It is a number that never starts with 0, so YAML loses nothing of it."""
        is_number = isinstance(given, dict) and isinstance(given.get("telegram"), int)
        return {**given, "telegram": str(given["telegram"])} if is_number else given

    def identity(self, key: str) -> str:
        """With the email, so that whoever gets a leaver's name does not get their linked accounts."""
        return f"{key} {(self.email or '').casefold()}"

    @property
    def accounts(self) -> dict[str, str]:
        return self.__pydantic_extra__


def _members(value: Any) -> Any:
    return [value] if isinstance(value, str) else value or []


# People's names, and groups in a directory as "connector:group".
Role = Annotated[list[str], BeforeValidator(_members)]

"""Where lists of people and tables come from, as the config states it."""

import codecs
import hashlib
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, SecretStr, model_validator

from handraise.engine.rule import Settings


def _known_encoding(name: str) -> str:
    try:
        return "utf-8" if codecs.lookup(name).name == "utf-8-sig" else codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"unknown encoding {name!r}; try gbk, cp1252 or utf-16") from None


class TableFileSource(Settings):
    file: str | None = None
    url: SecretStr | None = None
    group: str | None = None  # "connector:group", for people
    headers: dict[str, SecretStr] = {}
    encoding: Annotated[str, AfterValidator(_known_encoding)] = "utf-8"
    columns: dict[str, str] = {}  # a column's name, and the heading that it has in this source

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if sum(each is not None for each in (self.file, self.url, self.group)) != 1:
            raise ValueError("give either a `file` or a `url`")
        if self.url and not self.url.get_secret_value().lower().startswith(("http://", "https://")):
            raise ValueError("`url` must start with https://; for a path, write `file`")
        return self

    @property
    def place(self) -> str:
        return self.url.get_secret_value() if self.url else self.file or self.group or ""

    @property
    def title(self) -> str:
        """A URL's path may be its secret."""
        if self.url is None:
            return self.place
        host = self.place.split("/")[2].partition("?")[0].rpartition("@")[2]
        return f"{host}#{self.source_id[:4]}"

    @cached_property
    def source_id(self) -> str:
        """Names the source, so that a copy of the old one never stands in for a new one."""
        return hashlib.sha256(f"{self.place} {getattr(self, 'key', '')}".encode()).hexdigest()[:16]


class Table(TableFileSource):
    key: str = "id"  # the column by which a row is looked up

    @model_validator(mode="after")
    def _is_no_group(self) -> Self:
        if self.group is not None:
            raise ValueError("a table comes from a `file` or a `url`")
        return self


def _written_out(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return {"url" if "://" in value else "group" if ":" in value else "file": value}


PeopleSource = Annotated[TableFileSource, BeforeValidator(_written_out)]

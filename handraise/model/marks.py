"""Marks on the fields of a case. A field with no mark is masked before a person sees it."""

from typing import Annotated, TypeVar

T = TypeVar("T")

Public = Annotated[T, "public"]  # made by Handraise or its config, or a name that people must give back
Arguments = Annotated[T, "arguments"]  # masked by name and value, but for what the config exempts
Schema = Annotated[T, "schema"]  # a key such as `password` heads a description here, and no secret

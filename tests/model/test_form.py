from decimal import Decimal

import pytest

from handraise.model.form import Field, checked_values, form_fields, from_text
from handraise.util.problem import Problem

FORM = {
    "properties": {
        "count": {"type": "integer", "minimum": 1},
        "price": {"type": "number", "exclusiveMaximum": 100},
        "code": {"type": "string", "pattern": r"^\d{6}$"},
        "day": {"type": "string", "format": "date"},
        "size": {"enum": ["S", "L"], "default": "S"},
        "gift": {"type": "boolean"},
    },
    "required": ["count"],
}


@pytest.mark.parametrize(
    ("type", "text", "value"),
    [
        ("integer", " 15,000 ", 15000),
        ("integer", "１５０００", 15000),
        ("number", "0.10", Decimal("0.10")),
        ("number", "1,50", "1,50"),
        ("number", "1e9", "1e9"),
        ("number", "NaN", "NaN"),
        ("date", "2026/3/4", "2026-03-04"),
        ("date", "2026年3月4日", "2026-03-04"),
        ("date", "3/4/2026", "3/4/2026"),
        ("boolean", "YES", True),
        ("text", " 007 ", " 007 "),
    ],
)
def test_typed_text_is_read_only_where_it_means_one_thing(type, text, value):
    assert from_text(Field("x", "x", type), text) == value


def test_defaults_are_filled_in():
    assert checked_values(form_fields(FORM), {"count": Decimal("2.0")}) == {"count": 2, "size": "S"}


def test_each_bad_field_has_its_own_error():
    values = {"price": 100, "code": "12", "day": "2026-02-30", "size": "M", "gift": 1, "extra": 1}
    with pytest.raises(Problem) as refusal:
        checked_values(form_fields(FORM), values)
    assert set(refusal.value.errors) == {"count", *values}
    assert refusal.value.document("zh-CN")["errors"]["price"] == "必须小于 100。"


def test_a_pattern_cannot_stall_the_bot():
    fields = form_fields({"properties": {"x": {"type": "string", "pattern": "^(a+)+$"}}})
    with pytest.raises(Problem, match="not in the form"):
        checked_values(fields, {"x": "a" * 5000 + "b"})


@pytest.mark.parametrize(
    ("mark", "is_secret"), [({"format": "password"}, True), ({"format": "email"}, False)]
)
def test_a_password_is_secret_without_write_only(mark, is_secret):
    (field,) = form_fields({"type": "object", "properties": {"pin": {"type": "string"} | mark}})
    assert field.secret == is_secret

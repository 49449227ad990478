"""What is checked and converted on the agent's side. No server is needed for any of it."""

import asyncio
import enum
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, SecretStr, field_validator

from handraise import AsyncClient, Client, Invalid, Request
from handraise.testing import ScriptedClient, answer, approve, silence


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"checkpoint": {"at": datetime(2026, 1, 1)}}, "checkpoint holds a datetime"),
        ({"checkpoint": {"seen": {1, 2}}}, "checkpoint holds a set"),
        ({"checkpoint": object()}, "checkpoint holds a object"),
        ({"checkpoint": {1: "a"}}, "key that is not text"),
        ({"checkpoint": "x" * 2**20}, "1 MB"),
        ({"checkpoint": nested(40)}, "32 deep"),
        ({"args": {"amount": float("nan")}}, "NaN"),
        ({"args": {"note": "\ud800"}}, "cannot be written as JSON"),
        ({"confidence": float("nan")}, "confidence"),
        ({"reasoning": "x" * 300_000}, "256 KB"),
        ({"risk": "severe"}, "risk"),
        ({"args": {"amount": 1}, "editable": "amount"}, "editable"),
        ({"args": {"amount": 1}, "editable": ["amout"]}, "amout"),
        ({"on_timeout": "default", "default": True}, "silence never approves"),
        ({"timeout": -1}, "timeout"),
        ({"key": 8812}, "key"),
        ({"screenshot": b"not a picture"}, "screenshot"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_sent(fields, named):
    client = ScriptedClient(approve())
    with pytest.raises(Invalid, match=named):
        client.approve("refund", "Refund?", **fields)
    assert client.script.requests == []


@pytest.mark.parametrize(
    "url", ["localhost:8420", "ftp://host", "http://", "http://host:port", "redis://host"]
)
def test_a_bad_url_is_named_at_once(url):
    with pytest.raises(Invalid, match="redis://AGENT"):
        Client(url, "token")


def test_a_missing_token_is_named_on_first_use_so_that_modules_stay_importable(monkeypatch):
    monkeypatch.delenv("HANDRAISE_TOKEN", raising=False)
    client = AsyncClient("http://127.0.0.1:1")
    with pytest.raises(Invalid, match="HANDRAISE_TOKEN"):
        asyncio.run(client.approve("refund", "Refund?"))


def test_a_password_is_never_printed():
    assert repr(Client("redis://order-bot:hunter2@127.0.0.1:1")) == "<Client redis://127.0.0.1:1>"


def test_importing_the_client_loads_nothing_heavy():
    code = "import sys; from handraise import Client; Client(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    heavy = {"httpx", "redis", "rq", "pydantic", "PIL", "fastapi", "asyncio", "cryptography", "pickle"}
    assert heavy.isdisjoint(loaded.split())


NUMBERS = (
    st.integers(-(10**30), 10**30)
    | st.floats(-1e30, 1e30).filter(lambda n: n == 0 or abs(n) > 1e-30)
    | st.decimals(-(10**30), 10**30, places=2)
    | st.integers(-1000, 1000).map(Decimal)
)
JSON = st.recursive(
    NUMBERS | st.none() | st.booleans() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["b", "a", "$handraise", "numbers"]), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(value=JSON, state=JSON)
def test_every_number_comes_back_as_it_went_in_even_in_a_later_process(value, state):
    client = ScriptedClient(approve())
    ticket = client.submit(Request("pay", "Pay?", args={"value": value}, checkpoint={"$handraise": state}))
    for decision in (ticket.wait(), client.ticket(ticket.id).wait()):
        assert repr(decision.args) == repr({"value": value})
        assert repr(decision.checkpoint) == repr({"$handraise": state})


class Speed(enum.Enum):
    """How fast it ships."""

    SLOW = "slow"
    FAST = "fast"


class Shipment(BaseModel):
    speed: Speed
    backup_speed: Speed | None = None
    insured_for: Decimal = Field(Decimal("10.50"), ge=0, le=1000)
    weight: float
    parcels: int | None
    by: date
    wrap: Literal["paper"] = "paper"
    door_code: SecretStr | None = Field(None, alias="doorCode")


def test_a_model_becomes_a_flat_form_and_comes_back_an_instance():
    client = ScriptedClient(answer(speed="fast", weight=1.5, by=date(2026, 3, 31), doorCode="4711"))
    shipment = client.ask("ship", "How?", Shipment).values

    assert shipment == Shipment(speed=Speed.FAST, weight=1.5, parcels=None, by="2026-03-31", doorCode="4711")
    form = client.script.requests[0].form
    assert form["required"] == ["speed", "insured_for", "weight", "by"]
    assert form["properties"]["backup_speed"] == {
        "title": "Backup Speed",
        "type": "string",
        "enum": ["slow", "fast"],
    }
    assert form["properties"]["insured_for"]["maximum"] == 1000
    assert form["properties"]["doorCode"]["writeOnly"] is True


def test_a_default_may_be_an_instance():
    default = Shipment(speed=Speed.SLOW, weight=2, parcels=3, by="2026-03-31")
    decision = ScriptedClient(silence()).ask("ship", "How?", Shipment, on_timeout="default", default=default)
    assert (bool(decision), decision.values) == (False, default)


def test_a_nested_model_is_refused_by_name():
    class Order(BaseModel):
        shipment: Shipment

    with pytest.raises(Invalid, match="'shipment' has type 'object'"):
        ScriptedClient().ask("ship", "How?", Order)


def test_a_models_own_validator_fails_without_quoting_the_secret():
    class Login(BaseModel):
        code: SecretStr

        @field_validator("code")
        @classmethod
        def even(cls, code):
            raise ValueError("the check digit is wrong")

    with pytest.raises(Invalid, match="check digit") as raised:
        ScriptedClient(answer(code="471193")).ask("login", "Code?", Login)
    assert "471193" not in repr(raised.value.problem)
    assert raised.value.__context__ is None

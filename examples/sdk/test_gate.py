"""Tests of gate.py that need no server.

pytest examples/sdk/test_gate.py
"""

from decimal import Decimal

import pytest
from gate import client, refund

from handraise import AlreadyClaimed, Declined
from handraise.testing import approve, reject, scripted


def test_the_approvers_amount_is_refunded_once(capsys):
    with scripted(client, approve(amount=Decimal("99.90"))) as script:
        refund("8812", Decimal("120.50"))
        with pytest.raises(AlreadyClaimed):
            refund("8812", Decimal("120.50"))

    assert capsys.readouterr().out == "Refunded 99.90 for order 8812\n"
    assert script.requests[0].title == "Refund order 8812?"
    assert script.results() == [("refund", True)]


def test_a_rejection_refunds_nothing(capsys):
    with scripted(client, reject("Already replaced")), pytest.raises(Declined, match="Already replaced"):
        refund("8812", Decimal("120.50"))

    assert capsys.readouterr().out == ""

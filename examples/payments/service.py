"""A payments service that refunds only what a person has approved. README.md says how to run it."""

import os
from decimal import Decimal
from typing import Annotated

from fastapi import FastAPI, Header, HTTPException
from pydantic import BaseModel

from handraise import Client, Refused

app = FastAPI()
approvals = Client(token=os.environ["PAYMENTS_TOKEN"])
refunds = []


class Refund(BaseModel):
    order: str
    amount: Decimal


@app.post("/refunds", status_code=201)
def refund(
    wanted: Refund,
    authorization: Annotated[str, Header()],
    handraise_receipt: Annotated[str, Header()] = "",
):
    if authorization != f"Bearer {os.environ['PAYMENTS_API_KEY']}":
        raise HTTPException(401)
    try:
        yes = approvals.redeem(handraise_receipt, "refund", wanted.model_dump())
    except Refused as refused:
        raise HTTPException(403, refused.code) from None
    refunds.append({"order": wanted.order, "amount": str(wanted.amount), "approved_by": yes.by})
    return refunds[-1]


@app.get("/refunds")
def all_refunds():
    return refunds

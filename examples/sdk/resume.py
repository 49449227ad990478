"""Ask, exit, and carry on in another process, however much later.

python examples/sdk/resume.py ask
python examples/sdk/resume.py resume
"""

import sys
from decimal import Decimal

from handraise import AlreadyClaimed, Client, Refused, Request

client = Client()


def ask() -> None:
    ticket = client.submit(
        Request(
            "refund",
            "Refund order 8812?",
            args={"order": "8812", "amount": Decimal("120.50")},
            editable=["amount"],
            key="resume-example-8812",
            checkpoint={"customer": "c-17", "next": "send_apology"},
        )
    )
    print(f"Asked: {ticket.url}")


def resume() -> None:
    for decision in client.unclaimed("refund"):
        if decision.checkpoint is None:
            continue  # another program's blocking call
        try:
            with decision.claim("act" if decision else "resume") as claim:
                if decision:
                    claim.detail = f"Refunded {decision.args['amount']}"
                    print(f"{claim.detail}; next: {decision.checkpoint['next']}")
                else:
                    print(decision.summary)
        except AlreadyClaimed:
            pass  # another process was first
        except Refused as refused:  # the approval lapsed, say, or a person stopped the task
            print(refused, file=sys.stderr)


if __name__ == "__main__":
    {"ask": ask, "resume": resume}[sys.argv[1]]()

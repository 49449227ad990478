"""A refund that runs only with a person's yes, with their edits, and once per order.

python examples/sdk/gate.py 8812 120.50
"""

import sys
from decimal import Decimal

from handraise import Client, HandraiseError

client = Client()


@client.gate(
    title=lambda order, amount: f"Refund order {order}?",
    editable=["amount"],
    key=lambda order, amount: f"gated-refund-{order}",
)
def refund(order: str, amount: Decimal) -> None:
    print(f"Refunded {amount} for order {order}")


if __name__ == "__main__":
    try:
        refund(sys.argv[1], Decimal(sys.argv[2]))
    except HandraiseError as reason:  # such as Declined, Paused or AlreadyClaimed
        sys.exit(str(reason))

"""An agent that holds the payments service's address and key, and still needs a yes."""

import os

import httpx

from handraise import Client, current_receipt

client = Client()


@client.gate(editable=["amount"])
def refund(order: str, amount: int) -> dict:
    """Refund an order"""
    headers = {
        "Authorization": f"Bearer {os.environ['PAYMENTS_API_KEY']}",
        "Handraise-Receipt": current_receipt(),
    }
    url = os.environ.get("PAYMENTS_URL", "http://127.0.0.1:8000")
    response = httpx.post(f"{url}/refunds", json={"order": order, "amount": amount}, headers=headers)
    return response.raise_for_status().json()


if __name__ == "__main__":
    print(refund("8812", 1200))

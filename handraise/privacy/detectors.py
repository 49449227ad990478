"""Finds secrets and personal data in text. Cards, logs and screenshots share these detectors."""

from handraise.privacy.addresses import find_addresses, named_street
from handraise.privacy.personal_data import Found, find_personal, narrow
from handraise.privacy.secret_values import find_secrets, is_secret_name, unwrapped

__all__ = ["Found", "find_personal", "find_secrets", "is_secret_name", "mask_personal", "mask_secrets"]


def mask_secrets(text: str) -> str:
    """`text` with each secret replaced by ••••."""
    pieces, done = [], 0
    for start, end in find_secrets(text):
        pieces += [text[done:start], "••••"]
        done = end
    return "".join(pieces) + text[done:]


def mask_personal(text: str, name: str = "") -> str:
    """`text` with ID, phone and card numbers, emails and street addresses partly replaced by •."""
    characters = list(text)
    # On a line by itself, a sign belongs to the number.
    texts = {text, unwrapped(text)} if "\n" in text or "\\" in text else {text}
    for kind, start, end in {found for each in texts for found in find_personal(each)}:
        if kind == "email":
            at = start + text[start:end].replace("＠", "@").index("@")
            hidden = list(range(start + 1, at)) or [start]
        else:
            digits = [index for index in range(start, end) if text[index].isalnum()]
            # Enough stays to tell two customers apart: 138••••8000, •••• •••• •••• 4242.
            hidden = digits[3 if kind == "phone" and len(digits) > 10 else 0 : -4]
        for index in hidden:
            characters[index] = "•"
    # The town stays, since an approver may need to see that a parcel goes abroad.
    streets = [address.street for each in texts for address in find_addresses(narrow(each))]
    for street in streets or filter(None, [named_street(name, narrow(text))]):
        for index in range(*street):
            characters[index] = "•" if text[index].isalnum() else text[index]
    return "".join(characters)

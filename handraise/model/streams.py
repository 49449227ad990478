"""The two Redis streams that an agent may touch when it goes straight into Redis."""

INTAKE_PREFIX = "handraise:intake:"
# A trimmed answer is not lost: a waiter reads the stored one when it attaches or reconnects.
REPLIES_LENGTH = 2000


def intake(agent: str) -> str:
    return INTAKE_PREFIX + agent


def replies(agent: str) -> str:
    return f"handraise:replies:{agent}"

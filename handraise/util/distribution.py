"""Which of the two distributions this is, and how to add what it lacks."""

from importlib.util import find_spec

HAS_SERVICE = find_spec("handraise.bot") is not None
NEEDS_SERVICE = (
    "This needs the service, and only handraise-client is installed."
    " In a clone of Handraise, and an environment of its own, run: pip install ."
)


def version() -> str:
    from importlib import metadata

    return metadata.version("handraise" if HAS_SERVICE else "handraise-client")


def how_to_add(extra: str) -> str:
    return (
        f"In a clone of Handraise, run: pip install '{'.' if HAS_SERVICE else './clients/python'}[{extra}]'"
    )

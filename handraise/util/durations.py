"""A length of time, in words."""

from handraise.util.i18n import Phrase


def duration(seconds: float, *, exact: bool = True) -> Phrase:
    """In the largest unit that says it exactly. Otherwise to a tenth, in the largest that goes in twice."""
    size = next(
        (each for each in (3600, 60) if (seconds % each == 0 < seconds if exact else seconds >= 2 * each)), 1
    )
    count = format(seconds / size if exact else round(seconds / size, 1), ".12g")
    if size == 3600:
        return Phrase("{count} h", count=count)
    return Phrase("{count} min", count=count) if size == 60 else Phrase("{count} s", count=count)

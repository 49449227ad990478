from handraise.model.kinds.base import RequestKind


class Notify(RequestKind):
    """For your information."""

    name, takes = "notify", ("undo_for",)

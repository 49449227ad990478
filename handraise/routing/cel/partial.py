"""What a condition comes to when only some of a request is known."""

from collections.abc import Callable

from handraise.routing.cel.lexer import Tokens, closing, split


def truth_of(tokens: Tokens, test: Callable[[str], bool | None]) -> bool | None:
    """None where the rest of the request decides. `test` says the same of a part with no && or ||."""
    if len(split(tokens, "?")) == 1:
        for joint, decisive in (("||", True), ("&&", False)):
            if len(parts := split(tokens, joint)) > 1:
                truths = {truth_of(each, test) for each in parts}
                return decisive if decisive in truths else None if None in truths else not decisive
        start = int(tokens[0] == "!")
        if tokens[start] == "(" and closing(tokens, start) == len(tokens) - 1:
            inner = truth_of(tokens[start + 1 : -1], test)
            return inner if inner is None else inner != bool(start)
    return test(" ".join(tokens))

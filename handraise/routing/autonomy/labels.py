"""What a closed request about an element teaches: a box, the agent's label and a person's."""

from typing import NamedTuple

from handraise.model.case import Case
from handraise.model.kinds import kind_of
from handraise.model.request import Box, options_of
from handraise.routing.autonomy.answers import by_people


class Labelled(NamedTuple):
    box: Box
    predicted: str | None
    predicted_box: Box | None
    label: str | None  # only ever a person's


def labelled(case: Case) -> Labelled | None:
    """None unless the request asks what or where an element is."""
    request, decision = case.request, case.decision
    # There a choice says what to do next, not what is in the box.
    if decision is None or case.screenshot is None or request.trigger in ("exception", "branch"):
        return None
    highlight = next(iter(request.highlight), None)
    corrected = decision.correction.label if decision.correction else None
    if kind_of(request).has_options:
        options = {each.id: each for each in options_of(request)}
        guess, chosen = options.get(request.suggested or ""), options.get(decision.choice or "")
        guess_box = (guess.box or highlight) if guess else None
        box = (chosen.box or highlight) if chosen else guess_box or highlight
        if box is None:
            return None
        picked = chosen.label if chosen and by_people(case) and not chosen.needs_text else None
        return Labelled(box, guess.label if guess else None, guess_box, corrected or picked)
    if not kind_of(request).permits or highlight is None:
        return None
    predicted = request.suggested if isinstance(request.suggested, str) else None
    if predicted is None and not corrected:
        return None
    return Labelled(highlight, predicted, highlight if predicted else None, corrected or _confirmed(case))


def _confirmed(case: Case) -> str | None:
    """A rejection gives no label: the action may have been wrong, and the element right."""
    request, fix = case.request, case.decision and case.decision.correction
    if case.status != "approved" or not by_people(case) or (fix and fix.point):
        return None
    edits = (case.args[name] for name, old in request.args.items() if old == request.suggested)
    label: str = next((new for new in edits if new != request.suggested), request.suggested)
    return label

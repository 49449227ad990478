"""What the overlay says of a request, and which answers it may offer."""

from dataclasses import dataclass

from PIL.Image import Image

from handraise.model.commands import Answer
from handraise.model.kinds import kind_of
from handraise.model.request import options_of
from handraise.model.view import RequestView
from handraise.privacy.invisible import one_line
from handraise.privacy.shown import Line, Style, argument_lines, option_lines, shown_whole
from handraise.util.i18n import Locale, translate
from handraise.util.text import shorten

_TITLE_BYTES = 200
_MOST_FACTS, _LONGEST_FACT = 8, 100
_MOST_OPTIONS, _LONGEST_OPTION = 5, 50


@dataclass(frozen=True)
class Content:
    title: str
    facts: list[str]
    notes: list[str]
    is_whole: bool
    yes: list[tuple[str, Answer]]  # empty unless all that a yes would cover is shown


def content_of(view: RequestView, locale: Locale) -> Content:
    request, options = view.request, options_of(view.request)
    earlier = {name: each for name, each in request.args.items() if name in view.args} | request.before
    title = shorten(one_line(request.title), _TITLE_BYTES)
    marks = {
        name: Style(f"{name} (not sent, so the default)") for name in request.defaults if view.revision == 1
    }
    lines = [_cut(each) for each in argument_lines(view.args, earlier, marks).values()][:_MOST_FACTS]
    # An option is drawn as its button, and one that has no room gets none.
    buttons = [each for each in option_lines(request)[:_MOST_OPTIONS] if len(each.value) <= _LONGEST_OPTION]
    is_whole = shown_whole([Line("", title), *lines, *buttons], request, view.args, earlier, marks)
    yes = [
        (f"{number}. {one_line(each.label)}", Answer("answer", view.revision, choice=each.id))
        for number, each in enumerate(options, 1)
        if not each.needs_text
    ]
    if kind_of(request).permits:
        yes = [(translate(locale, "Approve"), Answer("approve", view.revision))]
    notes = [request.reasoning, *map(_text, argument_lines(request.context, {}, {}).values())]
    return Content(
        title,
        [_text(each) for each in lines],
        [shorten(one_line(note), 150) for note in notes if note][:3],
        is_whole or kind_of(request).has_form,  # A form is never answered here, so nothing of it is cut.
        yes if is_whole else [],
    )


def _cut(line: Line) -> Line:
    return line if len(_text(line)) <= _LONGEST_FACT else Line("", shorten(_text(line), _LONGEST_FACT))


def _text(line: Line) -> str:
    return (
        (f"{line.label}: " if line.label else "") + (f"{line.before} → " if line.before else "") + line.value
    )


def crop_of(picture: Image, view: RequestView, width: int, height: int) -> Image:
    """The highlighted part with its surroundings, or else all of the picture, within the given size."""
    boxes = [*view.request.highlight, *(each.box for each in options_of(view.request) if each.box)]
    if boxes:
        sides = []
        for axis, least, most in ((0, width, picture.width), (1, height, picture.height)):
            low, high = min(box[axis] for box in boxes), max(box[axis] + box[axis + 2] for box in boxes)
            size = min(most, max(high - low + 60, round(least * 1.4)))
            start = max(0, min(most - size, (low + high - size) // 2))
            sides.append((start, start + size))
        picture = picture.crop((sides[0][0], sides[1][0], sides[0][1], sides[1][1]))
    picture.thumbnail((width, height))
    return picture

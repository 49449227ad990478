"""What a gateway read from its server for a request, as lines."""

from typing import Any

from handraise.model.request import Request
from handraise.util.i18n import Locale, Phrase, translate

DESCRIPTION = Phrase("The tool, in its server's own words")
# Those of the presets. Any other label is the operator's own.
_LABELS = {
    "changed": Phrase("Changed since the last yes"),
    "element": Phrase("The page calls it"),
    "page": Phrase("Page"),
    "rows": Phrase("Rows that it meets"),
    "diff": Phrase("The change"),
    "replaces": Phrase("Replaces what is there"),
    "picture": Phrase("Picture from"),
    "failed": Phrase("No preview"),
}


def previewed(request: Request, locale: Locale) -> dict[str, Any]:
    """By label. `request` must be masked."""
    words = {True: translate(locale, "Yes"), False: translate(locale, "No")}
    return {
        _LABELS[name].text(locale) if name in _LABELS else name: words[value]
        if isinstance(value, bool)
        else value
        for name, value in request.preview.items()
    }

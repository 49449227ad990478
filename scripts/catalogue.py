"""Brings zh_CN.po into line with the source: new sentences come in empty, and unused ones go."""

from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po, write_po

from handraise.util.i18n import CATALOGUE

_SOURCE = Path(__file__).parents[1] / "handraise"
_METHODS = [("**.py", "python"), ("**.html", "jinja2"), ("**.txt", "jinja2")]
_OPTIONS = {"**.html": {"silent": "false"}, "**.txt": {"silent": "false"}}
_KEYWORDS = {"say": (1,), "_say": (1,), "Phrase": (1,), "translate": (2,)}


def sentences() -> set[str]:
    return {found[2] for found in extract_from_dir(_SOURCE, _METHODS, _OPTIONS, _KEYWORDS)}


def translations() -> dict[str, str]:
    with CATALOGUE.open("rb") as file:
        return {message.id: message.string for message in read_po(file) if message.id}


def main() -> None:
    known, catalogue = translations(), Catalog("zh_CN", charset="utf-8", fuzzy=False)
    for sentence in sorted(sentences()):
        catalogue.add(sentence, known.get(sentence, "")).flags.clear()
    with CATALOGUE.open("wb") as file:
        # Without places or dates, so that a change to the code alone changes nothing here.
        file.write(b'msgid ""\nmsgstr "Language: zh_CN\\nContent-Type: text/plain; charset=utf-8\\n"\n\n')
        write_po(file, catalogue, width=0, omit_header=True)


if __name__ == "__main__":
    main()

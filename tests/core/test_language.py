import ast
from pathlib import Path
from string import Formatter

import handraise
from handraise.core.chinese import CHINESE

ROOT = Path(handraise.__file__).parent


def sentences():
    for folder in ("core", "routing", "bot"):
        for path in (ROOT / folder).rglob("*.py"):
            if "web" in path.relative_to(ROOT).parts:
                continue
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] in ("say", "Phrase"):
                    yield from (each.value for each in node.args if isinstance(each, ast.Constant))


def test_every_sentence_has_its_chinese_and_none_is_left_over():
    assert set(sentences()) == set(CHINESE)


def test_a_translation_has_the_same_blanks():
    def blanks(text):
        return {name for _, name, _, _ in Formatter().parse(text) if name}

    assert [english for english, chinese in CHINESE.items() if blanks(english) != blanks(chinese)] == []

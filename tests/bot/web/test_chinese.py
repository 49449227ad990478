import re
from pathlib import Path

from handraise.bot import web
from handraise.bot.web.chinese import CHINESE
from handraise.core import chinese

_SAID = re.compile(r"""\bsay\(\s*(?:locale,\s*)?(["'])(.+?)\1""")


def test_every_sentence_is_translated_and_none_is_left_over():
    sources = [path for path in Path(web.__file__).parent.rglob("*") if path.suffix in (".py", ".html")]
    said = {sentence for path in sources for _, sentence in _SAID.findall(path.read_text())}
    assert said - set(CHINESE) - set(chinese.CHINESE) == set()
    assert set(CHINESE) - said == set()
    for english, translated in CHINESE.items():
        assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", translated)), english

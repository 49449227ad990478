from string import Formatter

from handraise.util.i18n import _SINGULARS, Phrase, translate
from scripts.catalogue import sentences, translations


def test_every_sentence_has_its_chinese_and_none_is_left_over():
    """Run `make catalogue`, then fill in the empty lines of zh_CN.po."""
    assert sentences() == {english for english, chinese in translations().items() if chinese}


def test_a_translation_has_the_same_blanks():
    def blanks(text):
        return {name for _, name, _, _ in Formatter().parse(text) if name}

    assert [each for each, chinese in translations().items() if blanks(each) != blanks(chinese)] == []


def test_the_service_reads_the_catalogue_as_babel_wrote_it():
    assert {each: translate("zh-CN", each) for each in translations()} == translations()


def test_a_phrase_inside_a_phrase_is_translated_too():
    phrase = Phrase("{name}: {error}", name="n", error=Phrase("Reject"))
    assert (phrase.text("en"), phrase.text("zh-CN")) == ("n: Reject", "n：拒绝")


def test_one_of_a_thing_is_singular():
    said = [
        translate(locale, "A plan of {count} items", count=n) for locale in ("en", "zh-CN") for n in (1, 2)
    ]
    assert said == ["A plan of 1 item", "A plan of 2 items", "共 1 项的计划", "共 2 项的计划"]
    assert set(_SINGULARS) <= sentences()

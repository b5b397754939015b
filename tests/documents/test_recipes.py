import pytest

from pageline.documents.model import Recipe
from pageline.documents.recipes import choose_recipe


def test_the_default_is_english_by_ppocr():
    assert choose_recipe(()) == Recipe("ppocr-1", ("eng",))


@pytest.mark.parametrize(
    ("languages", "engine", "version"),
    [
        (("deu", "jpn"), None, "ppocr-1"),
        (("eng", "rus"), None, "tesseract-1"),
        (("vie",), None, "tesseract-1"),
        (("eng",), "tesseract", "tesseract-1"),
    ],
)
def test_tesseract_reads_when_forced_or_when_ppocr_lacks_a_language(languages, engine, version):
    assert choose_recipe(languages, engine).version == version


def test_ppocr_cannot_be_forced_on_a_language_that_it_lacks():
    with pytest.raises(ValueError, match=r"cannot read ara: choose tesseract"):
        choose_recipe(("eng", "ara"), "ppocr")


def test_languages_keep_their_order_and_count_once():
    assert choose_recipe(("fra", "deu", "fra"), "tesseract").languages == ("fra", "deu")


def test_an_unknown_language_or_engine_is_named_with_the_choices():
    with pytest.raises(ValueError, match=r"'en'.*eng"):
        choose_recipe(("en",))
    with pytest.raises(ValueError, match=r"'magic'.*tesseract"):
        choose_recipe(("eng",), "magic")

import pytest

from pageline.documents.model import Recipe
from pageline.documents.recipes import choose_recipe


def test_the_default_is_english_by_tesseract():
    assert choose_recipe(()) == Recipe("tesseract-1", ("eng",))


def test_languages_keep_their_order_and_count_once():
    assert choose_recipe(("fra", "deu", "fra"), "tesseract").languages == ("fra", "deu")


def test_an_unknown_language_or_engine_is_named_with_the_choices():
    with pytest.raises(ValueError, match=r"'en'.*eng"):
        choose_recipe(("en",))
    with pytest.raises(ValueError, match=r"'magic'.*tesseract"):
        choose_recipe(("eng",), "magic")

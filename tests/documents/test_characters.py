import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pageline.documents.characters import clean_word


@pytest.mark.parametrize(
    ("raw", "clean"),
    [("o\ufb03ce", "office"), ("Mu\u0308ller", "Müller"), ("\u200em²\x00", "m²"), ("\uf0b7", "")],
)
def test_words_are_spelled_as_people_search_for_them(raw, clean):
    assert clean_word(raw) == clean


@settings(derandomize=True)
@given(st.text(st.characters() | st.sampled_from("\f\n\ud800\ufdfa")))
def test_a_clean_word_is_valid_and_cannot_break_a_line_or_page(raw):
    word = clean_word(raw)
    assert not any(character.isspace() for character in word.encode().decode())
    assert clean_word(word) == word

import json

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from PIL import Image

from pageline.documents.model import Word
from tests.documents.artifacts.publishing import line, page, poppler_text, publish


@pytest.fixture
def two_pages(tmp_path):
    sheet = Image.new("1", (200, 150), 1)
    sheet.save(tmp_path / "source", "TIFF", save_all=True, append_images=[sheet])
    return tmp_path / "source"


def test_a_form_feed_stands_between_pages_and_not_after_the_last(two_pages):
    folder = publish(two_pages, page(), page(line("Größe 12"), line("Total", y=80), number=2))
    assert (folder / "text").read_bytes() == "\fGröße 12\nTotal\n".encode()


def test_words_carry_their_place_and_confidence(two_pages):
    folder = publish(two_pages, page(line("Total", degrees=90)), page(number=2))
    word = {
        "text": "Total",
        "box": [28, 60, 40, 90],
        "quad": [40, 60, 40, 90, 28, 90, 28, 60],
        "confidence": 0.9,
    }
    size = {"width": 400, "height": 300}
    read = {"origin": "recognized", "confidence": 0.9, "lines": [{"words": [word]}]}
    blank = {"origin": "blank", "confidence": None, "lines": []}
    assert json.loads((folder / "words").read_bytes()) == {
        "version": 1,
        "pages": [{"number": 1, **size, **read}, {"number": 2, **size, **blank}],
    }


WORDS = st.builds(Word, st.text(max_size=6), st.tuples(*[st.floats(0, 300)] * 8))


@settings(
    derandomize=True,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(words=st.lists(WORDS, max_size=4))
@example(words=[Word("a\fb", (0,) * 8)])
def test_no_word_can_add_a_page_or_break_an_artifact(two_pages, words):
    folder = publish(two_pages, page(tuple(words)), page(number=2))
    first, second = (folder / "text").read_text("utf-8").split("\f")
    lines = json.loads((folder / "words").read_bytes())["pages"][0]["lines"]
    assert [" ".join(word["text"] for word in row["words"]) for row in lines] == first.splitlines()
    assert second == ""
    assert poppler_text(folder / "pdf").count("\f") == 2

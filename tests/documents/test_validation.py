import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pageline.documents.model import Origin, Page, Rules, Word
from pageline.documents.validation import validate_pages
from pageline.errors import Reason, ReviewError


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 4), max_size=4), st.integers(1, 4))
@example([1, 2, 3], 3)
@example([1, 2], 3)
@example([1, 2, 3], 2)
@example([1, 1, 3], 3)
def test_only_the_exact_run_of_pages_passes(numbers, page_count):
    pages = (Page(number, 10, 10, Origin.BLANK) for number in numbers)
    if numbers == list(range(1, page_count + 1)):
        validate_pages(pages, page_count)
        assert next(pages, None) is None
    else:
        with pytest.raises(ReviewError, match="pages_missing"):
            validate_pages(pages, page_count)


def page(number, text="", confidence=1.0, unread=0.0, typed=""):
    lines = [
        [Word(word, (0,) * 8, confidence) for word in row.split()] for row in text.splitlines()
    ]
    lines += [[Word(word, (0,) * 8, typed=True)] for word in typed.split()]
    return Page(number, 10, 10, Origin.RECOGNIZED, tuple(map(tuple, lines)), unread)


def review(pages, **rules):
    try:
        validate_pages(iter(pages), len(pages), Rules(**rules))
    except ReviewError as error:
        return error
    return None


def test_unreadable_pages_are_named_up_to_ten():
    error = review([page(1, unread=0.2), *(page(number, unread=0.9) for number in range(2, 15))])
    assert error.reason == Reason.UNREADABLE
    assert "pages 2 (90%), 3 (90%)" in str(error)
    assert "11 (90%) and 3 more" in str(error)


def test_the_floor_holds_for_each_page_and_typed_text_does_not_lift_it():
    pages = [page(1, "clear " * 99), page(2), page(3, "Smith", 0.8, typed="footer " * 99)]
    assert review(pages) is None
    assert review(pages, min_confidence=0.79) is None
    error = review(pages, min_confidence=0.9)
    assert error.reason == Reason.LOW_CONFIDENCE
    assert "on page 3 (0.800)" in str(error)


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        ("Total due", ["Total\ndue"]),
        ("Total due", ["filler " * 999 + "Total", "", "due"]),
        (r"INV-\d+", ["see INV-\n204"]),
        ("referral", ["a refer-", "ral"]),
        ("^Total 5$", ["one\nTotal 5\ntwo"]),
    ],
)
def test_a_pattern_matches_across_line_and_page_breaks(pattern, texts):
    pages = [page(number, text) for number, text in enumerate(texts, 1)]
    assert review(pages, required_patterns=(pattern,)) is None


def test_a_missing_pattern_is_named_by_its_place_alone():
    pages = [page(1, "Smith " + "a" * 5000), page(2, "end")]
    error = review(pages, required_patterns=("Smith", "^a", "Jones"))
    assert error.reason == Reason.PATTERN_MISSING
    assert "pattern 2, 3 of 3" in str(error)
    assert "Smith" not in str(error)
    assert "Jones" not in str(error)

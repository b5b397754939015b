import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pageline.documents.model import Origin, Page
from pageline.documents.validation import validate_pages
from pageline.errors import ReviewError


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

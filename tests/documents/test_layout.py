from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from pageline.documents.layout import arrange
from pageline.documents.model import Word
from pageline.documents.quads import box_quad, rotation


def line(text, x, y, angle=0):
    return tuple(
        Word(word, rotation(angle).apply(box_quad(x + 30 * i, y, x + 30 * i + 26, y + 10)))
        for i, word in enumerate(text.split())
    )


def texts(lines):
    return [" ".join(word.text for word in words) for words in arrange(lines)]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.permutations(range(14)), st.sampled_from([0, 5, 7.5, 90, 180, 187.5, 270]))
def test_prose_is_read_by_column_in_any_file_order_and_direction(order, angle):
    places = [("a title across both of the two columns", 0, 0)]
    places += [
        (f"{side} column line number {n}", x, 20 + 12 * n)
        for side, x in (("left", 0), ("right", 170))
        for n in range(6)
    ]
    places += [("a footer across both of the two columns", 0, 120)]
    assert texts([line(*places[i], angle) for i in order]) == [text for text, _, _ in places]


def test_a_table_is_read_by_row():
    items = [line("one box of blue gloves", 0, 12 * n) for n in range(12)]
    prices = [line(f"{n}.50", 300, 12 * n + 2) for n in range(12)]
    assert texts(prices + items) == [f"one box of blue gloves {n}.50" for n in range(12)]


def test_a_table_of_two_wordy_columns_keeps_each_cell_with_its_row():
    rows = [(f"Does pain {n} wake you?", "Only on cold nights" + " too" * n) for n in range(6)]
    cells = [line(row[side], 200 * side, 14 * n) for side in (0, 1) for n, row in enumerate(rows)]
    assert texts(cells) == [" ".join(row) for row in rows]


def test_prose_in_capitals_is_not_taken_for_a_table():
    places = [(f"COLUMN AT {x} LINE" + " ON" * n, x, 14 * n) for x in (0, 320) for n in range(6)]
    assert texts([line(*place) for place in places]) == [text for text, _, _ in places]


def test_rows_hold_on_a_receipt_whose_slope_drifts():
    rows = [(14 * n, (n - 15) / 4) for n in range(30)]
    items = [line("one box of gloves", 0, y, angle) for y, angle in rows]
    prices = [line(f"{y}.50", 300, y, angle) for y, angle in rows]
    assert texts(prices + items) == [f"one box of gloves {y}.50" for y, _ in rows]


def test_a_digit_that_faces_the_wrong_way_stays_in_its_row_but_a_margin_note_does_not():
    digit = (Word("3", (210, 0, 210, 10, 200, 10, 200, 0)),)
    rows = [line("one box of gloves", 0, 0), line("one roll of tape", 0, 14)]
    read = texts([line("Filed today", 0, -300, 90), digit, *rows])
    assert read == ["one box of gloves 3", "one roll of tape", "Filed today"]


def test_a_right_to_left_row_starts_at_the_right():
    assert texts([line("עולם", 0, 0), line("שלום", 100, 0)]) == ["שלום עולם"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 200), st.sampled_from([0, 0, 90]))))
def test_no_word_is_lost_or_repeated(places):
    lines = [line("some words of prose", 140 * column, y, angle) for column, y, angle in places]
    assert Counter(sum(arrange(lines), ())) == Counter(sum(lines, ()))

"""Arrange any JSON record as a flat run of blocks, so that depth never narrows the page."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

NOTHING = "\N{EM DASH}"
_LONG_TEXT = 160
_SHORT_LIST = 4
_LONG_LIST = 200
_MAX_COLUMNS = 8
_LINE_CHARACTERS = 100
"""About what fits across the page, in a table's type."""
_CELL_PADDING = 4
_NUMBER_PADDING = 5
_CAMEL_HUMP = re.compile(r"(?<=[a-z])[A-Z](?=[a-z])")
_PLAIN_KEY = re.compile(r"[^\W_]+(?:[_ ][^\W_]+)*")
_ENDLESS_WORD = re.compile(r"[^\s\u0e00-\uffff]{800}(?=\S)")
"""Such as Base64. WeasyPrint takes quadratic time over one word, so it gets line breaks."""
_CAPITALS = {"id", "dob", "gp", "icd", "icd10", "mrn", "nhs", "npi", "po", "sku", "url", "vat"}


@dataclass
class Heading:
    kind: ClassVar[str] = "heading"
    path: tuple[str, ...]


@dataclass
class Fields:
    kind: ClassVar[str] = "fields"
    pairs: list[tuple[str, str]]


@dataclass
class Text:
    kind: ClassVar[str] = "text"
    text: str


@dataclass
class Items:
    kind: ClassVar[str] = "items"
    items: list[str]


@dataclass
class Column:
    label: str
    percent: int
    numeric: bool


@dataclass
class Table:
    kind: ClassVar[str] = "table"
    columns: list[Column]
    rows: list[list[str]]


Block = Heading | Fields | Text | Items | Table


def outline(value: Any, path: tuple[str, ...] = ()) -> Iterator[Block]:
    """An object's short fields come first, so that none seems to belong to a later heading."""
    if isinstance(value, dict) and value:
        pairs = [(label(key), show(part)) for key, part in value.items() if _is_short(part)]
        if path and (pairs or len(path) == 1):
            yield Heading(path)
        if pairs:
            yield Fields(pairs)
        for key, part in value.items():
            if not _is_short(part):
                yield from outline(part, (*path, label(key)))
    elif not isinstance(value, list) or not value:
        yield from _headed(path, Text(show(value)))
    elif not any(map(_has_parts, value)):
        yield from _headed(path, _items([show(item) for item in value]))
    elif table := _table(value):
        yield from _headed(path, table)
    else:
        if len(path) == 1:
            yield Heading(path)
        for number, item in enumerate(value, 1):
            yield from outline(item, (*path, f"{number} of {len(value)}"))


def label(key: str) -> str:
    """`date_of_birth` and `dateOfBirth` become "Date of birth". Words like `pH` stay."""
    if not _PLAIN_KEY.fullmatch(key):
        return key or NOTHING
    spaced = _CAMEL_HUMP.sub(lambda hump: f" {hump[0].lower()}", key).replace("_", " ")
    first, *rest = (word.upper() if word in _CAPITALS else word for word in spaced.split())
    return " ".join([first.capitalize() if first.islower() and len(first) > 1 else first, *rest])


def show(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, list) and value:
        return "\n".join(map(show, value))
    return NOTHING if value in (None, "", [], {}) else _ENDLESS_WORD.sub("\\g<0>\n", str(value))


def _headed(path: tuple[str, ...], block: Block) -> list[Block]:
    return [Heading(path), block] if path else [block]


def _items(items: list[str]) -> Items | Text:
    """A line of text takes a fraction of the time and memory of a list item."""
    if len(items) <= _LONG_LIST:
        return Items(items)
    return Text("\n".join(f"\N{BULLET} {item}" for item in items))


def _has_parts(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _is_short(value: Any) -> bool:
    if isinstance(value, list) and (len(value) > _SHORT_LIST or any(map(_has_parts, value))):
        return False
    return not (isinstance(value, dict) and value) and len(show(value)) <= _LONG_TEXT


def _table(items: list[Any]) -> Table | None:
    """None if the items would not read well as rows of a table that fits the page."""
    if not all(isinstance(item, dict) and item for item in items):
        return None
    rows = [dict(_cells(item, ())) for item in items]
    paths = list(dict.fromkeys(path for row in rows for path in row))
    values = [value for row in rows for value in row.values()]
    if len(paths) > _MAX_COLUMNS or any(
        isinstance(value, list) and any(map(_has_parts, value)) for value in values
    ):
        return None
    labels = [" \N{MIDDLE DOT} ".join(map(label, path)) for path in paths]
    cells = [[show(row[path]) if path in row else "" for path in paths] for row in rows]
    numeric = [all(_is_numeric(row.get(path)) for row in rows) for path in paths]
    percents = _share_width(list(zip(labels, *cells, strict=True)), numeric)
    if percents is None:
        return None
    return Table(list(map(Column, labels, percents, numeric)), cells)


def _cells(item: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in item.items():
        if isinstance(value, dict) and value:
            yield from _cells(value, (*path, key))
        else:
            yield (*path, key), value


def _is_numeric(value: Any) -> bool:
    return not isinstance(value, str | bool | list | dict)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def _share_width(columns: list[tuple[str, ...]], numeric: list[bool]) -> list[int] | None:
    """Each column gets room for its longest word, and a share of the rest by its need.

    WeasyPrint's own automatic layout does the same by setting every cell twice more.
    """
    least, wanted = [], []
    for column, is_numeric in zip(columns, numeric, strict=True):
        word = max((_width(word) for cell in column for word in cell.split()), default=1)
        # A number is never broken over two lines.
        least.append(word + _NUMBER_PADDING if is_numeric else min(word, 24) + _CELL_PADDING)
        wanted.append(
            max(least[-1], min(max(map(_width, column)), 60) + _CELL_PADDING + is_numeric)
        )
        # A row taller than a page reads better as a section.
        if any(len(cell) > 600 or cell.count("\n") > 12 for cell in column):
            return None
    if sum(least) > _LINE_CHARACTERS or max(len(column[0]) for column in columns) > 60:
        return None
    if sum(wanted) > _LINE_CHARACTERS:
        share = (_LINE_CHARACTERS - sum(least)) / (sum(wanted) - sum(least))
        widths = [low + (high - low) * share for low, high in zip(least, wanted, strict=True)]
    else:
        # Spare room goes to text, which keeps numbers near their neighbours.
        spare = (_LINE_CHARACTERS - sum(wanted)) / max(numeric.count(False), 1)
        widths = [width + spare * (not n) for width, n in zip(wanted, numeric, strict=True)]
    edges = [round(100 * sum(widths[:n]) / sum(widths)) for n in range(len(widths) + 1)]
    return [right - left for left, right in pairwise(edges)]

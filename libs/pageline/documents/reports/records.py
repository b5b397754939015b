"""JSON records, and the merchant's schema for them. No error here quotes a record."""

import json
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NoReturn

from pageline.errors import Reason, RejectError

if TYPE_CHECKING:
    from pageline.documents.reports.schema import RecordSchema

MAX_DEPTH = 16
MAX_VALUES = 20_000
MAX_CHARACTERS = 500_000
MAX_KEY_CHARACTERS = 200
MAX_NUMBER_CHARACTERS = 100
_TOO_DEEP = f"the record is nested more than {MAX_DEPTH} deep"


class Number(Decimal):
    """A number that computes exactly and prints as it was written: 2.50 is not 2.5."""

    def __init__(self, written: str) -> None:
        self._written = written

    def __str__(self) -> str:
        return self._written

    def __reduce__(self) -> tuple[type["Number"], tuple[str]]:
        return Number, (self._written,)


def check_record(data: bytes, schema: str | None) -> dict[str, Any]:
    record = _parse(data)
    if not isinstance(record, dict) or not record:
        raise RejectError(Reason.INVALID_RECORD, "a record is one JSON object with some fields")
    _check_size(record)
    if schema is not None and (breach := _schema(schema).breach(record)):
        raise RejectError(Reason.INVALID_RECORD, breach)
    return record


def check_schema(schema: str) -> None:
    """Raise ValueError, with the cause, unless records can be checked against this."""
    _schema(schema)


@lru_cache(maxsize=64)
def _schema(text: str) -> "RecordSchema":
    # jsonschema is slow to import, and most callers never need it.
    from pageline.documents.reports.schema import RecordSchema

    return RecordSchema(text)


def _parse(data: bytes) -> Any:
    try:
        return json.loads(
            data,
            object_pairs_hook=_object,
            parse_int=_number,
            parse_float=_number,
            parse_constant=_constant,
        )
    except json.JSONDecodeError as error:
        # The parser's messages are fixed wording, though the rest of its error holds the record.
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        detail = f"not JSON at line {error.lineno}, column {error.colno}: {cause}"
        raise RejectError(Reason.MALFORMED, detail) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        detail = f"line {line} is not {error.encoding.upper()}; save the record as UTF-8"
        raise RejectError(Reason.MALFORMED, detail) from None
    except RecursionError:
        raise RejectError(Reason.TOO_LARGE, _TOO_DEEP) from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise RejectError(Reason.MALFORMED, "an object has the same key twice")
    return fields


def _number(written: str) -> int | Number:
    exponent = written.lower().partition("e")[2].lstrip("+-0")
    if len(written) > MAX_NUMBER_CHARACTERS or len(exponent) > 3:
        detail = f"a number is over {MAX_NUMBER_CHARACTERS} characters, or its exponent over 999"
        raise RejectError(Reason.TOO_LARGE, detail)
    return int(written) if written.lstrip("-").isdigit() and written != "-0" else Number(written)


def _constant(_: str) -> NoReturn:
    raise RejectError(Reason.MALFORMED, "NaN and Infinity are not JSON")


def _check_size(record: dict[str, Any]) -> None:
    count = characters = 0
    for key, value in _walk(record, 1):
        text = key if isinstance(value, dict | list) else f"{key}{value}"
        characters += len(text)
        count += len(text.splitlines()) or 1
        if count > MAX_VALUES:
            detail = f"the record has over {MAX_VALUES:,} values and lines of text"
            raise RejectError(Reason.TOO_LARGE, detail)
        if characters > MAX_CHARACTERS:
            detail = f"the record's keys and values have over {MAX_CHARACTERS:,} characters"
            raise RejectError(Reason.TOO_LARGE, detail)
        if len(key) > MAX_KEY_CHARACTERS:
            raise RejectError(Reason.TOO_LARGE, f"a key has over {MAX_KEY_CHARACTERS} characters")
        try:
            text.encode()
        except UnicodeEncodeError:
            detail = "a string has half of a surrogate pair, which cannot be printed"
            raise RejectError(Reason.INVALID_RECORD, detail) from None


def _walk(parent: dict[str, Any] | list[Any], depth: int) -> Iterator[tuple[str, Any]]:
    if depth > MAX_DEPTH:
        raise RejectError(Reason.TOO_LARGE, _TOO_DEEP)
    for key, value in parent.items() if isinstance(parent, dict) else (("", v) for v in parent):
        yield key, value
        if isinstance(value, dict | list):
            yield from _walk(value, depth + 1)

"""An export as a file: lines of JSON, which can be checked, or a CSV for a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import msgspec

from pageline.audit.chain import BrokenChainError
from pageline.audit.model import AuditRecord

_COLUMNS = sorted(AuditRecord.__struct_fields__, key=lambda name: name != "sequence")
# What a spreadsheet would take for a formula, a number or a date.
_NOT_TEXT = re.compile(r"[\s=+@-]|[0-9][0-9.:/e-]*$")


def write_lines(lines: Iterable[dict[str, Any]], file: TextIO) -> None:
    file.writelines(f"{msgspec.json.encode(line).decode()}\n" for line in lines)


def read_lines(file: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    decoder = msgspec.json.Decoder(dict[str, Any])
    for number, line in enumerate(file, 1):
        try:
            # Whoever saves GET /v1/audit as it comes has the mark that ends a stream.
            if line.strip() not in (b"", b'"end"'):
                yield decoder.decode(line.decode("utf-8-sig"))
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise BrokenChainError(f"Line {number} is not a JSON object in UTF-8.") from None


def write_csv(lines: Iterable[dict[str, Any]], file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(_COLUMNS)
    records = (line for line in lines if "head" not in line)
    writer.writerows([_as_text(record.get(name)) for name in _COLUMNS] for record in records)


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _NOT_TEXT.match(value) else value

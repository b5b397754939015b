"""A manifest: a CSV that names each referral and its file. Rows count as a spreadsheet's do."""

import csv
import hashlib
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pageline.api.batches import Member
from pageline.batches.model import MAX_MEMBERS
from pageline.errors import Reason, RejectError
from pageline.jobs.identifiers import OPAQUE_ID, SHA256, check_identifier

MAX_MANIFEST_BYTES = 64 * 1024 * 1024
_COLUMNS = ("referral_id", "path", "sha256")
_TITLE_ROWS = 20
_ROUNDED = re.compile(r"[0-9]([.,][0-9]+)?E\+[0-9]+")


class ManifestError(ValueError):
    """No batch can be made of it."""


class Row(NamedTuple):
    number: int
    referral_id: str
    path: str
    sha256: str


class Entry(NamedTuple):
    member: Member
    file: Path
    cause: str | None = None
    """Why the member has its refusal."""


def read_manifest(data: bytes) -> list[Row]:
    if len(data) > MAX_MANIFEST_BYTES:
        raise ManifestError(f"A manifest has at most {MAX_MANIFEST_BYTES} bytes.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise ManifestError(f"Row {line} is not UTF-8. Save the file as CSV UTF-8.") from None
    rows = list(islice(_rows(text), MAX_MEMBERS + 1))
    if not 1 <= len(rows) <= MAX_MEMBERS:
        raise ManifestError(f"A manifest has 1 to {MAX_MEMBERS} rows below its header.")
    return rows


def examine(row: Row, folder: Path) -> Entry:
    """Hash the row's file, or say why the row cannot be sent."""
    file = folder / row.path.replace("\\", "/")
    try:
        _check_forms(row)
        sha256 = _hash(file, row.path)
        if row.sha256 and row.sha256.lower() != sha256:
            raise RejectError(Reason.CHECKSUM_MISMATCH, f"{row.path!r} has another SHA-256.")
    except RejectError as error:
        # A malformed id may be a name in the wrong column, so it stays on this machine.
        name = row.referral_id if OPAQUE_ID.fullmatch(row.referral_id) else None
        return Entry(Member(row.number, name, None, error.reason), file, error.detail)
    return Entry(Member(row.number, row.referral_id, sha256), file)


def _check_forms(row: Row) -> None:
    if _ROUNDED.fullmatch(row.referral_id):
        detail = "A spreadsheet has rounded referral_id. Format that column as text."
        raise RejectError(Reason.INVALID_IDENTIFIER, detail)
    check_identifier("referral_id", row.referral_id, OPAQUE_ID)
    if row.sha256:
        check_identifier("sha256", row.sha256, SHA256)


def _hash(file: Path, written: str) -> str:
    try:
        if not file.is_file():
            raise RejectError(Reason.OBJECT_MISSING, f"There is no file {written!r}.")
        with file.open("rb", buffering=0) as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()
    except OSError as error:
        detail = f"Cannot read {written!r}: {error.strerror}."
        raise RejectError(Reason.OBJECT_UNREADABLE, detail) from None


def _rows(text: str) -> Iterator[Row]:
    delimiter, header_row, header = _find_header(text)
    places = [header.index(name) if name in header else None for name in _COLUMNS]
    for number, cells in islice(_records(text, delimiter), header_row, None):
        if any(cells[len(header) :]):
            raise ManifestError(
                f"Row {number} has more cells than the header. Quote a path with {delimiter!r}."
            )
        if any(cells) and _names(cells) != header:
            found = dict(enumerate(cells))
            yield Row(number, *("" if at is None else found.get(at, "") for at in places))


def _find_header(text: str) -> tuple[str, int, list[str]]:
    for delimiter in ",;\t|":
        for number, cells in islice(_records(text, delimiter, strict=False), _TITLE_ROWS):
            if {"referral_id", "path"} <= set(names := _names(cells)):
                if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                    raise ManifestError(f"Row {number} has two columns named {twice[0]}.")
                return delimiter, number, names
    raise ManifestError(
        f"None of the first {_TITLE_ROWS} rows is a header with the columns referral_id and path."
    )


def _records(text: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    lines, number = io.StringIO(text, newline=""), 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for number, cells in enumerate(reader, 1):
            yield number, [cell.strip() for cell in cells]
    except csv.Error:
        if strict:
            raise ManifestError(f"Row {number + 1} has a quote out of place.") from None


def _names(cells: list[str]) -> list[str]:
    spelled = {name.replace("_", ""): name for name in _COLUMNS}
    return [spelled.get(re.sub(r"[\W_]", "", cell.lower()), cell) for cell in cells]

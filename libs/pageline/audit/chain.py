"""Adding to a chain, and checking one. Pure."""

from collections.abc import Iterable, Iterator
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from msgspec.structs import replace

from pageline.audit.model import AuditRecord
from pageline.audit.signing import digest, is_signed

FIRST_PREVIOUS = "0" * 64
_NOT_HASHED = ("hash", "signature")


class BrokenChainError(ValueError):
    pass


def linked(record: AuditRecord, last: AuditRecord | None) -> AuditRecord:
    sequence, previous = (last.sequence + 1, last.hash) if last else (1, FIRST_PREVIOUS)
    record = replace(record, sequence=sequence, previous=previous)
    return replace(record, hash=digest(record, *_NOT_HASHED))


def checked(lines: Iterable[dict[str, Any]], key: Ed25519PublicKey) -> Iterator[dict[str, Any]]:
    """Yield an export's records. They are proven only once this has ended without an error."""
    count, previous, signed, head = 0, FIRST_PREVIOUS, True, None
    for line in lines:
        if head is not None:
            raise BrokenChainError("There are lines after the head.")
        if "head" in line:
            head = line
            continue
        count += 1
        if (line.get("sequence"), line.get("previous")) != (count, previous):
            raise BrokenChainError(f"Record {count} is missing, or out of place.")
        previous, signed = digest(line, *_NOT_HASHED), "signature" in line
        if line.get("hash") != previous or (signed and not is_signed(key, line)):
            raise BrokenChainError(f"Record {count} was changed, or signed with another key.")
        yield line
    if head is None:
        raise BrokenChainError("The head is missing: the export was cut short or filtered.")
    if not is_signed(key, head) or (head["head"], head.get("hash")) != (count, previous):
        raise BrokenChainError("The head is not signed for these records with this key.")
    if not signed:
        raise BrokenChainError("The last record does not have the ledger's signature.")

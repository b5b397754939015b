"""Confluent's framing, which exists only on the wire.

A framed record of ours carries its schema's fingerprint in a header as well. So reading it back
needs no registry, and everything behind the consumer sees single-object encoding alone.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from aiokafka import AIOKafkaConsumer

from pageline.stream.codec import HEADER_BYTES, MARKER, UndecodableError

SCHEMA_HEADER = "pageline-schema"
_ID_HEADER = "__value_schema_id"
_BY_NUMBER, _NUMBER_BYTES = b"\x00", 5
_BY_GUID, _GUID_BYTES = b"\x01", 17

Header = tuple[str, bytes]


def frame(value: bytes, schema_id: int) -> tuple[bytes, Header]:
    """From single-object encoding. The header is ID:FINGERPRINT."""
    named = f"{schema_id}:{value[len(MARKER) : HEADER_BYTES].hex()}"
    return _BY_NUMBER + schema_id.to_bytes(4) + value[HEADER_BYTES:], (
        SCHEMA_HEADER,
        named.encode(),
    )


def unframe(value: bytes, headers: Sequence[Header]) -> bytes:
    """Undo `frame`. Anyone else's record stays as it is, even with a header copied from ours."""
    named = dict(headers).get(SCHEMA_HEADER) or b""
    number, _, mark = named.partition(b":")
    if number != b"%d" % int.from_bytes(value[1:_NUMBER_BYTES]):
        return value
    try:
        return MARKER + bytes.fromhex(mark.decode()) + value[_NUMBER_BYTES:]
    except ValueError:
        return value


def split(value: bytes, headers: Sequence[Header]) -> tuple[int | UUID, bytes] | None:
    """The registry's id and the Avro body, or None when the record has no Confluent framing."""
    # No Avro body of ours starts like the marker, which as a string's length is negative.
    if value.startswith(MARKER):
        return None
    if named := dict(headers).get(_ID_HEADER):
        return _read_id(named)[0], value
    return _read_id(value) if value.startswith((_BY_NUMBER, _BY_GUID)) else None


def _read_id(data: bytes) -> tuple[int | UUID, bytes]:
    if data.startswith(_BY_GUID) and len(data) >= _GUID_BYTES:
        return UUID(bytes=data[1:_GUID_BYTES]), data[_GUID_BYTES:]
    if data.startswith(_BY_NUMBER) and len(data) >= _NUMBER_BYTES:
        number = int.from_bytes(data[1:_NUMBER_BYTES], signed=True)
        if number > 0:
            return number, data[_NUMBER_BYTES:]
    raise UndecodableError


def restore(record: Any) -> None:
    """Unframe a fetched record in place."""
    if record.value and record.value[0] == 0:
        record.value = unframe(record.value, record.headers or ())


class UnframingConsumer(AIOKafkaConsumer):  # type: ignore[misc]
    async def getmany(self, *partitions: Any, **options: Any) -> Any:
        batches = await super().getmany(*partitions, **options)
        for records in batches.values():
            for record in records:
                restore(record)
        return batches

    async def getone(self, *partitions: Any) -> Any:
        restore(record := await super().getone(*partitions))
        return record

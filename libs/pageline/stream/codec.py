"""Messages to and from Avro's single-object encoding: C3 01, a schema fingerprint, the body."""

import io
import json
import logging
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import fastavro
import msgspec
from fastavro.schema import fingerprint, to_parsing_canonical_form
from fastavro.types import Schema

from pageline.errors import SetupError
from pageline.jobs.unions import BRANCH_FIELD

if TYPE_CHECKING:
    from pageline.stream.cluster import Record

MARKER = b"\xc3\x01"
HEADER_BYTES = 10
SCHEMAS = files("pageline") / "schemas"

M = TypeVar("M", bound=msgspec.Struct)
log = logging.getLogger(__name__)


class UndecodableError(ValueError):
    """The bytes are not a message of the wanted type."""


class UnknownSchemaError(UndecodableError):
    """The bytes are framed well, with a schema that this release does not have."""


class Version(NamedTuple):
    header: bytes
    schema: Schema
    text: str


@cache
def _versions() -> dict[str, list[Version]]:
    """The versions in schemas/ by record name, oldest first. A file is NAME.vNUMBER.avsc."""
    paths = [path for path in SCHEMAS.iterdir() if path.name.endswith(".avsc")]
    found: dict[str, list[Version]] = {}
    for path in sorted(paths, key=lambda path: int(path.name.split(".")[1][1:])):
        schema = json.loads(path.read_bytes())
        mark = bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))
        version = Version(MARKER + mark, fastavro.parse_schema(schema), json.dumps(schema))
        found.setdefault(schema["name"], []).append(version)
    return found


def latest_text(kind: type[msgspec.Struct]) -> str:
    return _versions()[kind.__name__][-1].text


def encode(message: msgspec.Struct) -> bytes:
    header, schema, _ = _versions()[type(message).__name__][-1]
    buffer = io.BytesIO()
    buffer.write(header)
    fields = msgspec.to_builtins(message, builtin_types=(bytes, datetime))
    fastavro.schemaless_writer(buffer, schema, fields, disable_tuple_notation=True)
    return buffer.getvalue()


def decode(data: bytes | None, kind: type[M]) -> M:
    if data is None or len(data) < HEADER_BYTES or not data.startswith(MARKER):
        raise UndecodableError
    versions = _versions()[kind.__name__]
    written = next((version for version in versions if data.startswith(version.header)), None)
    if written is None:
        ours = (version.header for others in _versions().values() for version in others)
        raise UndecodableError if data.startswith(tuple(ours)) else UnknownSchemaError
    return decode_body(data[HEADER_BYTES:], written.schema, kind)


def decode_body(body: bytes, writer: Schema, kind: type[M]) -> M:
    """Read an Avro body with no framing, resolving its writer's schema to our latest."""
    buffer, latest = io.BytesIO(body), _versions()[kind.__name__][-1].schema
    try:
        fields: Any = fastavro.schemaless_reader(
            buffer,
            writer,
            None if writer is latest else latest,
            return_record_name=True,
            return_record_name_override=True,
        )
        if "body" in fields:
            branch, inner = fields["body"]
            fields["body"] = {**inner, BRANCH_FIELD: branch}
        message = msgspec.convert(fields, kind)
    except Exception as error:  # fastavro raises whatever the damage happens to cause
        raise UndecodableError from error
    if buffer.read(1):
        raise UndecodableError
    return message


def decode_all(records: Iterable["Record"], kind: type[M]) -> Iterator[tuple["Record", M]]:
    """Decode records that Pageline wrote itself, passing over stray bytes from anyone else."""
    for record in records:
        try:
            yield record, decode(record.value, kind)
        except UnknownSchemaError:
            raise SetupError(
                f"{record.topic} holds a record from a newer release. Upgrade this service."
            ) from None
        except UndecodableError:
            where = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
            log.warning("stray_record_skipped", extra=where)

"""A Confluent schema registry: ids for our schemas, and upstream's schemas for their ids."""

import json
import ssl
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote
from uuid import UUID

import fastavro
import msgspec
from fastavro.types import Schema

from pageline.errors import OutageError, SetupError
from pageline.settings import Settings
from pageline.stream.codec import M, UndecodableError, decode, decode_body, latest_text
from pageline.stream.framing import Header, split

_TIMEOUT_SECONDS = 10
# No such subject, version or schema. A bare 404 may come from a proxy or a wrong URL.
_NOT_KNOWN = (40401, 40402, 40403)
_REFUSALS = {
    401: "Check schema_registry_user and schema_registry_password.",
    403: "Allow this user to write the subject.",
    409: "The subject holds a version that is not compatible with Pageline's.",
    422: "The registry is read-only, or does not take this schema.",
}


class _Reference(msgspec.Struct):
    subject: str
    version: int


class _Answer(msgspec.Struct, rename={"kind": "schemaType"}):
    id: int | None = None
    schema: str | None = None
    kind: str = "AVRO"
    references: list[_Reference] | None = None
    error_code: int | None = None


class Registry:
    """Asks once for each id. With no registry set, it reads single-object encoding only."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._ids: dict[str, int] = {}
        self._writers: dict[int | UUID, Schema] = {}

    async def ids(self, kinds: Mapping[str, type[msgspec.Struct]]) -> Mapping[str, int]:
        """Register each topic's schema, and return the ids by topic: none without a registry."""
        if self._settings.schema_registry:
            for topic, kind in kinds.items():
                if topic not in self._ids:
                    self._ids[topic] = await self._register(f"{topic}-value", latest_text(kind))
        return self._ids

    async def decode(self, value: bytes | None, headers: Sequence[Header], kind: type[M]) -> M:
        """Read either framing. Raises OutageError while the registry gives no clear answer."""
        if (framed := self._split(value, headers)) and framed[0] not in self._writers:
            self._writers[framed[0]] = await self._writer(framed[0])
        return self.decode_known(value, headers, kind)

    def decode_known(self, value: bytes | None, headers: Sequence[Header], kind: type[M]) -> M:
        """Never waits: raises OutageError where `decode` would have to ask."""
        if not (framed := self._split(value, headers)):
            return decode(value, kind)
        if (writer := self._writers.get(framed[0])) is None:
            raise OutageError("The schema registry has not been asked for this id yet.")
        return decode_body(framed[1], writer, kind)

    def _split(
        self, value: bytes | None, headers: Sequence[Header]
    ) -> tuple[int | UUID, bytes] | None:
        return split(value, headers) if value and self._settings.schema_registry else None

    async def _register(self, subject: str, schema: str) -> int:
        status, answer = await self._call(f"subjects/{subject}/versions", {"schema": schema})
        if remedy := _REFUSALS.get(status):
            raise SetupError(f"The schema registry refused {subject} (HTTP {status}). {remedy}")
        if status != 200 or answer.id is None:
            raise _unavailable(f"HTTP {status}")
        return answer.id

    async def _writer(self, schema_id: int | UUID) -> Schema:
        path = f"schemas/{'guids' if isinstance(schema_id, UUID) else 'ids'}/{schema_id}"
        texts = await self._texts(path, set())
        named: dict[str, Any] = {}
        try:
            return [fastavro.parse_schema(json.loads(text), named) for text in texts][-1]
        except Exception as error:  # fastavro raises whatever the fault happens to cause
            raise UndecodableError from error

    async def _texts(self, path: str, seen: set[str]) -> list[str]:
        """The schema at this path, after all those that it refers to."""
        seen.add(path)
        status, answer = await self._call(path)
        if (status == 404 and answer.error_code in _NOT_KNOWN) or answer.kind != "AVRO":
            raise UndecodableError
        if status != 200 or answer.schema is None:
            raise _unavailable(f"HTTP {status}")
        texts = []
        for other in answer.references or ():
            path = f"subjects/{quote(other.subject, safe='')}/versions/{other.version}"
            if path not in seen:
                texts += await self._texts(path, seen)
        return [*texts, answer.schema]

    async def _call(self, path: str, posted: object = None) -> tuple[int, _Answer]:
        import httpx  # slow to import, and most installations have no registry

        user, secret = self._settings.schema_registry_user, self._settings.schema_registry_password
        password = secret.get_secret_value() if secret else ""
        try:
            async with httpx.AsyncClient(
                base_url=str(self._settings.schema_registry),
                auth=(user.get_secret_value(), password) if user else None,
                headers={"Content-Type": "application/vnd.schemaregistry.v1+json"},
                verify=ssl.create_default_context(),
                timeout=_TIMEOUT_SECONDS,
                trust_env=False,
            ) as http:
                response = await http.request("POST" if posted else "GET", path, json=posted)
        except httpx.HTTPError as error:
            raise _unavailable(type(error).__name__) from None
        try:
            return response.status_code, msgspec.json.decode(response.content, type=_Answer)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return response.status_code, _Answer()


def _unavailable(cause: str) -> OutageError:
    return OutageError(f"The schema registry is unavailable ({cause}).")

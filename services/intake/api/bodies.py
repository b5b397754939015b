"""Request bodies, counted as they stream in."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pageline.services.intake.receiving import check_size
from pageline.storage.store import CHUNK_BYTES, disk_faults_as_outages, join_chunks

_MAX_JSON_BYTES = 1024 * 1024
_MULTIPART_FRAMING_BYTES = 64 * 1024
_FILE = {"type": "string", "format": "binary"}
_BODY = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": _FILE},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
        },
    },
}

FILE_BODY = {"requestBody": _BODY}


def limit_json(app: ASGIApp) -> ASGIApp:
    """FastAPI reads a declared JSON body whole, and before it has looked at the token."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > _MAX_JSON_BYTES and getattr(scope.get("route"), "body_field", None):
                raise HTTPException(413, f"The limit is {_MAX_JSON_BYTES} bytes.")
            return message

        await app(scope, counted, send)

    return limited


def json_body(kind: type) -> dict[str, Any]:
    """The OpenAPI entry for a large JSON body, which is decoded faster than FastAPI would."""
    (schema,), parts = msgspec.json.schema_components([kind], ref_template="{name}")

    def inlined(node: Any) -> Any:
        if isinstance(node, dict) and "$ref" in node:
            return inlined(parts[node["$ref"]])
        if isinstance(node, dict):
            return {name: inlined(value) for name, value in node.items()}
        return list(map(inlined, node)) if isinstance(node, list) else node

    content = {"application/json": {"schema": inlined(schema)}}
    return {"requestBody": {"required": True, "content": content}}


async def whole_body(request: Request, limit: int) -> bytes:
    check_size(int(request.headers.get("content-length", 0)), limit)
    return await join_chunks(_counted(request, limit))


@asynccontextmanager
async def file_chunks(
    request: Request, limit: int, count: Callable[[int], None]
) -> AsyncIterator[AsyncIterator[bytes]]:
    """The body, or the one file of a multipart body."""
    declared = int(request.headers.get("content-length", 0))
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        check_size(declared, limit)
        yield _counted(request, limit, count)
        return
    check_size(declared - _MULTIPART_FRAMING_BYTES, limit)
    parser = MultiPartParser(
        request.headers,
        _counted(request, limit, count, _MULTIPART_FRAMING_BYTES),
        max_files=1,
        max_fields=16,
    )
    one_file = HTTPException(400, "A multipart body must be well formed and hold exactly one file.")
    try:
        with disk_faults_as_outages():
            form = await parser.parse()
    except (MultiPartException, FormParserError):
        raise one_file from None
    try:
        file = next((part for _, part in form.multi_items() if isinstance(part, UploadFile)), None)
        if file is None:
            raise one_file
        if form.keys() & {"lane", "sha256", "metadata"}:
            detail = "Give lane and sha256 in the query, and metadata in Pageline-Metadata."
            raise HTTPException(400, detail)
        yield _chunks(file)
    finally:
        await form.close()


async def _counted(
    request: Request, limit: int, count: Callable[[int], None] = lambda _: None, framing: int = 0
) -> AsyncGenerator[bytes, None]:
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        check_size(size - framing, limit)
        count(len(chunk))
        yield chunk


async def _chunks(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(CHUNK_BYTES):
        yield chunk

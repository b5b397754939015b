"""Long answers, as lines of JSON."""

from collections.abc import AsyncIterator
from typing import Any

import msgspec
from fastapi.responses import StreamingResponse

from pageline.errors import OutageError

_encoder = msgspec.json.Encoder()
_LINES = "application/x-ndjson"
STREAMED: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": {_LINES: {}}}},
}


def as_lines(items: AsyncIterator[object]) -> StreamingResponse:
    """One JSON object a line, or a list of them at once.

    The last is a string: "end", or why the work stopped short.
    """

    async def lines() -> AsyncIterator[bytes]:
        try:
            async for item in items:
                yield _encoder.encode_lines(item if isinstance(item, list) else [item])
        except OutageError as error:
            yield msgspec.json.encode(str(error)) + b"\n"
        else:
            yield b'"end"\n'

    return StreamingResponse(lines(), media_type=_LINES)

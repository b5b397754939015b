"""Stream a stored object, or one range of it, and note the download."""

import re
from collections.abc import AsyncIterator
from contextlib import aclosing

from fastapi import HTTPException, Request
from fastapi.responses import StreamingResponse

from pageline.jobs.facts import Noted
from pageline.jobs.model import Artifact, Job
from pageline.services.intake.api.context import Context
from pageline.storage.vault import Box

_ONE_RANGE = re.compile(r"bytes=(?!-$)([0-9]{0,18})-([0-9]{0,18})")


async def serve(
    service: Context, request: Request, job: Job, actor: str, what: Artifact, box: Box, place: str
) -> StreamingResponse:
    headers = {
        "ETag": f'"{what.sha256}"',
        "Accept-Ranges": "bytes",
        "Cache-Control": "no-store",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }
    unchanged = request.headers.get("If-Range", headers["ETag"]) == headers["ETag"]
    part = _wanted_range(request.headers.get("Range", ""), what.size) if unchanged else None
    wanted = part or range(what.size)
    headers["Content-Length"] = str(len(wanted))
    if part:
        headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{what.size}"
    chunks = box.read(place, wanted.start)
    # Read before the headers go out, so that a fault in the store can still be a proper error.
    first = await anext(chunks, b"")
    noted = Noted("downloaded", what.name, what.sha256, len(wanted))
    await service.audit(job.merchant, actor, noted, job.job_id)

    async def body() -> AsyncIterator[bytes]:
        chunk, left = first, len(wanted)
        async with aclosing(chunks):
            while chunk and left > 0:
                yield chunk[:left]
                left -= len(chunk)
                chunk = await anext(chunks, b"")

    return StreamingResponse(body(), 206 if part else 200, headers, what.media_type)


def _wanted_range(header: str, size: int) -> range | None:
    """None is the whole, which is also the answer to several ranges or a malformed one."""
    if not (found := _ONE_RANGE.fullmatch(header)):
        return None
    first, last = found.groups()
    if first and last and int(last) < int(first):
        return None
    start = int(first) if first else max(0, size - int(last))
    stop = min(size, int(last) + 1) if first and last else size
    if start >= stop:
        raise HTTPException(416, "The range is past the end.", {"Content-Range": f"bytes */{size}"})
    return range(start, stop)

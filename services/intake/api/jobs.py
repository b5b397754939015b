"""A merchant's view of its jobs and their results."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Path, Query
from fastapi.responses import StreamingResponse

from pageline.api.jobs import JobStatus
from pageline.jobs.model import Job, Revision
from pageline.services.intake.api.context import Context, Reader, Service
from pageline.services.intake.api.status import job_status
from pageline.storage import layout
from pageline.storage.store import MissingObjectError

MAX_WAIT_SECONDS = 60

ArtifactName = Literal["text", "words", "pdf"]
_BYTES: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": {"*/*": {}}}},
}

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["jobs"])


async def _own_job(service: Service, merchant: Reader, job_id: str) -> Job:
    job = await service.jobs.find(merchant.name, job_id)
    if job is None:
        raise HTTPException(404, "There is no such job.")
    return job


OwnJob = Annotated[Job, Depends(_own_job)]


@router.get("")
async def get_status(
    service: Service, job: OwnJob, wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS)] = 0
) -> JobStatus:
    """With `wait`, the answer is held for up to that many seconds, until the job has ended."""
    return job_status(await service.jobs.await_end(job, wait))


@router.get("/metadata")
async def get_metadata(service: Service, job: OwnJob) -> dict[str, str]:
    """What upstream sent with the first submission."""
    admission = await service.admissions.find(*job.key)
    if admission is None:
        raise MissingObjectError
    return admission.metadata


@router.get("/source", **_BYTES)
async def get_source(service: Service, job: OwnJob) -> StreamingResponse:
    """The file that was sent, byte for byte."""
    source = job.source
    return await _serve(
        service, job, job.upload, layout.SOURCE, source.media_type, source.sha256, source.size
    )


@router.get("/{name}", **_BYTES)
async def get_latest_artifact(
    service: Service, job: OwnJob, name: ArtifactName
) -> StreamingResponse:
    job = await _with_revision(service, job, 1)
    if not job.revisions:
        raise HTTPException(409, f"The job has no result. Its state is {job.state}.")
    return await _serve_artifact(service, job, job.revisions[-1], name)


@router.get("/revisions/{number}/{name}", **_BYTES)
async def get_artifact(
    service: Service, job: OwnJob, number: Annotated[int, Path(ge=1)], name: ArtifactName
) -> StreamingResponse:
    """The bytes at this path never change."""
    job = await _with_revision(service, job, number)
    if number > len(job.revisions):
        raise HTTPException(404, "There is no such revision.")
    return await _serve_artifact(service, job, job.revisions[number - 1], name)


async def _with_revision(service: Context, job: Job, number: int) -> Job:
    """An indexer may have the ready event before this replica has the job's new state."""
    if number <= len(job.revisions):
        return job
    await service.jobs.catch_up()
    if not (job := service.jobs.index.get(*job.key) or job).state.ended:
        # A transaction becomes visible on one partition a moment before another.
        return await service.jobs.await_end(job, 1 if job.ocr_finished_at else 0)
    return job


async def _serve_artifact(
    service: Context, job: Job, revision: Revision, name: str
) -> StreamingResponse:
    found = next(artifact for artifact in revision.artifacts if artifact.name == name)
    place = layout.artifact(revision.epoch, name)
    return await _serve(
        service, job, revision.upload, place, found.media_type, found.sha256, found.size
    )


async def _serve(
    service: Context, job: Job, upload: int, place: str, media_type: str, sha256: str, size: int
) -> StreamingResponse:
    box = await service.runtime.vault.open_box(layout.box(*job.key, upload))
    chunks = box.read(place)
    # Read before the headers go out, so that a fault in the store can still be a proper error.
    first = await anext(chunks, b"")

    async def body() -> AsyncIterator[bytes]:
        async with aclosing(chunks):
            yield first
            async for chunk in chunks:
                yield chunk

    headers = {
        "Content-Length": str(size),
        "ETag": f'"{sha256}"',
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(body(), headers=headers, media_type=media_type)

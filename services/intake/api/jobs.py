"""A merchant's view of its jobs and their results."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Path, Query
from fastapi.responses import StreamingResponse

from pageline.api.jobs import JobStatus
from pageline.jobs.facts import Noted
from pageline.jobs.model import SOURCE, Artifact, Job, Revision
from pageline.services.intake.api.context import Actor, Context, Reader, Service
from pageline.services.intake.api.status import job_status
from pageline.stages.uploads import open_artifact, upload_of
from pageline.storage import layout
from pageline.storage.store import MissingObjectError
from pageline.storage.vault import Box

MAX_WAIT_SECONDS = 60

ArtifactName = Literal["text", "words", "pdf", "report"]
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
    _check_kept(job, job.upload, SOURCE)
    admission = await upload_of(service.runtime, job).admission()
    if admission is None:
        raise MissingObjectError
    return admission.metadata


@router.get("/source", **_BYTES)
async def get_source(service: Service, job: OwnJob, actor: Actor) -> StreamingResponse:
    """The file that was sent, byte for byte."""
    _check_kept(job, job.upload, SOURCE)
    source, box = job.source, await upload_of(service.runtime, job).open()
    what = Artifact(SOURCE, source.media_type, source.sha256, source.size)
    return await _serve(service, job, actor, what, box, layout.source(source.sha256))


@router.get("/{name}", **_BYTES)
async def get_latest_artifact(
    service: Service, job: OwnJob, actor: Actor, name: ArtifactName
) -> StreamingResponse:
    _check_kept(job, job.upload, name)
    job = job if job.latest else await _with_revision(service, job, len(job.revisions) + 1)
    if not job.latest:
        raise HTTPException(409, f"The job has no result. Its state is {job.state}.")
    return await _serve_artifact(service, job, actor, job.latest, name)


@router.get("/revisions/{number}/{name}", **_BYTES)
async def get_artifact(
    service: Service,
    job: OwnJob,
    actor: Actor,
    number: Annotated[int, Path(ge=1)],
    name: ArtifactName,
) -> StreamingResponse:
    """The bytes at this path never change."""
    job = await _with_revision(service, job, number)
    if number > len(job.revisions):
        raise HTTPException(404, "There is no such revision.")
    return await _serve_artifact(service, job, actor, job.revisions[number - 1], name)


def _check_kept(job: Job, upload: int, name: str) -> None:
    if not job.keeps(upload, name):
        raise HTTPException(410, "It has been deleted.")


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
    service: Context, job: Job, actor: str, revision: Revision, name: str
) -> StreamingResponse:
    _check_kept(job, revision.upload, name)
    if (found := revision.artifact(name)) is None:
        raise HTTPException(404, "This revision has no such artifact.")
    place = await open_artifact(service.runtime, job, revision, name)
    return await _serve(service, job, actor, found, *place)


async def _serve(
    service: Context, job: Job, actor: str, what: Artifact, box: Box, place: str
) -> StreamingResponse:
    chunks = box.read(place)
    # Read before the headers go out, so that a fault in the store can still be a proper error.
    first = await anext(chunks, b"")
    await service.audit(
        job.merchant, actor, Noted("downloaded", what.name, what.sha256), job.job_id
    )

    async def body() -> AsyncIterator[bytes]:
        async with aclosing(chunks):
            yield first
            async for chunk in chunks:
                yield chunk

    headers = {
        "Content-Length": str(what.size),
        "ETag": f'"{what.sha256}"',
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(body(), headers=headers, media_type=what.media_type)

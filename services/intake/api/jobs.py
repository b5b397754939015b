"""A merchant's view of its jobs, and their withdrawal."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query

from pageline.api.jobs import JobStatus
from pageline.errors import Reason, RejectError
from pageline.jobs.facts import Fact, Withdrawn
from pageline.jobs.model import SOURCE, Job, now
from pageline.services.intake.api.context import Actor, Context, Reader, Service, Submitter
from pageline.services.intake.api.status import job_status
from pageline.stages.uploads import upload_of
from pageline.storage.store import MissingObjectError

MAX_WAIT_SECONDS = 60

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["jobs"])


def no_such_job() -> HTTPException:
    """Also the answer for another merchant's job."""
    return HTTPException(404, "There is no such job.")


def check_kept(job: Job, upload: int, name: str) -> None:
    if not job.keeps(upload, name):
        raise HTTPException(410, "It has been deleted.")


async def _own_job(service: Service, merchant: Reader, job_id: str) -> Job:
    if job := await service.jobs.find(merchant.name, job_id):
        return job
    raise no_such_job()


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
    check_kept(job, job.upload, SOURCE)
    admission = await upload_of(service.runtime, job).admission()
    if admission is None:
        raise MissingObjectError
    return admission.metadata


@router.delete("", status_code=202)
async def withdraw_job(
    service: Service, merchant: Submitter, actor: Actor, job_id: str
) -> JobStatus:
    """Stop the job at any stage, and delete its key and all its bytes. This cannot be undone."""
    return await withdraw(service, merchant.name, job_id, actor)


async def withdraw(service: Context, merchant: str, job_id: str, actor: str) -> JobStatus:
    config, jobs = service.runtime.config, service.jobs
    await config.follower.catch_up()
    await jobs.catch_up()
    if (job := await jobs.find(merchant, job_id)) is None:
        raise no_such_job()
    if not job.state.deleted and not config.is_held(merchant, job_id):
        withdrawal = Fact(merchant, job_id, job.epoch, now(), Withdrawn(job.upload), actor=actor)
        # The ledger cannot withdraw an upload that it has never been told of.
        untold = await jobs.unfolded(merchant, job_id, jobs.index.get(merchant, job_id))
        await service.runtime.sender.send([untold.fact, withdrawal] if untold else [withdrawal])
        await jobs.await_folded([withdrawal])
        upload, job = job.upload, await jobs.find(merchant, job_id) or job
        if job.deleted_upload < upload < job.upload:  # A correction overtook it, so it is void.
            return await withdraw(service, merchant, job_id, actor)
    if not job.state.deleted and config.is_held(merchant, job_id):
        raise RejectError(Reason.LEGAL_HOLD, "The job is under a legal hold.")
    return job_status(job)

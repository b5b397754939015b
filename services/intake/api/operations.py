"""The operators' routes. The command line uses nothing else."""

from dataclasses import replace
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import StreamingResponse

from pageline.api.batches import BatchStatus
from pageline.api.jobs import JobStatus
from pageline.api.operations import (
    DeadLetterEntry,
    Decision,
    DecisionRequest,
    JobDetail,
    JobFilter,
    JobPage,
    ModeChange,
    Overview,
    ReplayRequest,
    StageTiming,
    TimelineStep,
)
from pageline.batches.model import Batch
from pageline.jobs.facts import Noted
from pageline.jobs.model import Stage, now
from pageline.jobs.scratch import ScratchReport
from pageline.merchants.model import Control, Mode
from pageline.services.intake.api.batches import batch_proof, batch_status, newest_batches
from pageline.services.intake.api.context import Actor, Service, operator_only
from pageline.services.intake.api.jobs import withdraw
from pageline.services.intake.api.lines import STREAMED, as_lines
from pageline.services.intake.api.status import job_status
from pageline.services.intake.operations import decisions, search
from pageline.services.intake.operations.overview import overview
from pageline.services.intake.operations.replay import REPLAYABLE, Replay
from pageline.services.intake.operations.verify import Verification
from pageline.stream.topics import full_name, merchant_partition

MAX_PAGE = 500

Wanted = Annotated[JobFilter, Depends()]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]

router = APIRouter(prefix="/v1/operator", tags=["operators"], dependencies=[Depends(operator_only)])


@router.get("/jobs")
async def list_jobs(
    service: Service, wanted: Wanted, after: str | None = None, limit: Limit = 100
) -> JobPage:
    """Newest first."""
    await service.jobs.catch_up()
    jobs, following = search.search(service.jobs.index, wanted, after, limit)
    return JobPage(list(map(job_status, jobs)), following)


@router.get("/jobs/{job_id}")
async def show_job(service: Service, job_id: str) -> JobDetail:
    await service.jobs.catch_up()
    job = next(service.jobs.index.select("job_id = ?", job_id), None)
    if job is None:
        raise HTTPException(404, "There is no such job.")
    return JobDetail(
        **vars(job_status(job)),
        partition=merchant_partition(job.merchant, service.runtime.settings.partitions),
        redrives=job.redrives,
        timeline=msgspec.convert(job.timeline, list[TimelineStep], from_attributes=True),
        timings=msgspec.convert(job.timings, list[StageTiming], from_attributes=True),
    )


@router.delete("/jobs/{job_id}", status_code=202)
async def withdraw_any_job(service: Service, actor: Actor, job_id: str) -> JobStatus:
    """As its merchant would, even if that merchant is revoked."""
    return await withdraw(service, (await show_job(service, job_id)).merchant, job_id, actor)


@router.get("/refused-events")
async def list_refused_events(
    service: Service, wanted: Wanted, limit: Limit = 100
) -> list[DeadLetterEntry]:
    """The dead letters of intake events, newest first."""
    letters = await search.refused_events(service.runtime.cluster, wanted, limit)
    return msgspec.convert(letters, list[DeadLetterEntry], from_attributes=True)


@router.post("/decisions")
async def decide(service: Service, actor: Actor, request: DecisionRequest) -> list[Decision]:
    """Redrive, retry, approve, reprocess or dismiss. Repeating a request does nothing more."""
    if len(request.jobs) > MAX_PAGE:
        raise HTTPException(400, f"Name at most {MAX_PAGE} jobs at a time.")
    if not all(f"{one.merchant}{one.job_id}".isascii() for one in request.jobs):
        raise HTTPException(400, "Merchants' names and job ids are ASCII.")
    return await decisions.decide(service.runtime, service.jobs, request, actor)


@router.get("/batches")
async def list_batches(
    service: Service, merchant: str | None = None, limit: Limit = 50
) -> list[BatchStatus]:
    """The open ones first, then the newest."""
    return await newest_batches(service, merchant, limit)


async def _any_batch(service: Service, batch_id: str) -> Batch:
    await service.batches.followers[0].catch_up()
    for batch in service.batches.known.values():
        if batch.batch_id == batch_id:
            return batch
    raise HTTPException(404, "There is no such batch.")


@router.get("/batches/{batch_id}")
async def show_batch(service: Service, batch: Annotated[Batch, Depends(_any_batch)]) -> BatchStatus:
    return await batch_status(service, batch)


@router.get("/batches/{batch_id}/proof")
async def show_proof(service: Service, batch: Annotated[Batch, Depends(_any_batch)]) -> Response:
    return await batch_proof(service, batch)


@router.delete("/scratch/{holder}", status_code=204)
async def write_off_scratch(service: Service, actor: Actor, holder: str) -> None:
    """State that a working folder no longer exists, so that it keeps no batch open."""
    await service.batches.followers[1].catch_up()
    if (report := service.batches.scratch.get(holder)) is None:
        raise HTTPException(404, "No working folder of that name has files reported.")
    await service.audit(None, actor, Noted("scratch_written_off", holder))
    await service.runtime.sender.send([ScratchReport(holder, report.service, now())])


@router.get("/stages")
async def show_stages(service: Service) -> Overview:
    await service.jobs.catch_up()
    await service.runtime.config.follower.catch_up()
    return overview(service.runtime, service.jobs.index, service.backlog, service.gate)


@router.put("/modes/{target}")
async def set_mode(service: Service, actor: Actor, target: str, change: ModeChange) -> Overview:
    """Pause, drain or resume a stage, by its name, or a partition, by its number."""
    targets = [*Stage, *map(str, range(service.runtime.settings.partitions))]
    if target not in targets:
        raise HTTPException(404, f"The stages and partitions are {', '.join(targets)}.")
    if target == Stage.INTAKE and change.mode is Mode.DRAINING:
        raise HTTPException(400, "Only upstream can stop feeding intake. Pause it instead.")
    await service.audit(None, actor, Noted("mode_set", f"{target}:{change.mode}"))
    await service.runtime.config.write(Control(target, change.mode, now()))
    return overview(service.runtime, service.jobs.index, service.backlog, service.gate)


@router.post("/replay", **STREAMED)
async def replay(service: Service, actor: Actor, request: ReplayRequest) -> StreamingResponse:
    """Lines of progress. Closing the connection stops the replay, and is safe."""
    request = replace(request, topic=full_name(request.topic))
    if request.topic not in REPLAYABLE:
        raise HTTPException(
            400,
            "Only an input or work topic can be replayed: copying what the ledger wrote would "
            f"double it. Choose from {', '.join(REPLAYABLE)}.",
        )
    if not request.rate >= 0.1:
        raise HTTPException(400, "The rate is at least 0.1 records a second.")
    await service.jobs.catch_up()
    replay = Replay(service.runtime, service.jobs.index, request)
    if not (plan := await replay.plan()):
        raise HTTPException(400, "The topic has no such partition.")
    if not request.dry_run:
        records = sum(one.end - one.start for one in plan)
        await service.audit(None, actor, Noted("replay", request.topic, count=records))
    return as_lines(replay.run(plan))


@router.post("/verify", **STREAMED)
async def verify(service: Service, merchant: str | None = None) -> StreamingResponse:
    """Lines of progress, with every mismatch."""
    if merchant is not None and not await service.runtime.config.merchant(merchant):
        raise HTTPException(404, "There is no such merchant.")
    return as_lines(Verification(service.runtime, service.jobs, merchant).run())

"""What the ledger does to a job by itself: release pages, send what is due, keep time. Pure."""

from datetime import datetime

from msgspec.structs import replace

from pageline.errors import Reason
from pageline.jobs.model import Failure, FailureClass, Job, Lease, Stage
from pageline.jobs.tasks import Task
from pageline.services.ledger.machine import give_up, start_record, swap_lease, with_progress
from pageline.services.ledger.policy import Policy

FIRST_RANGE_PAGES = 2
RANGE_MEGAPIXELS = 32
UNMEASURED_MEGAPIXELS = 8
LEAST_MEGAPIXELS = 4
"""What any task is taken to cost at least: a small page is not quick in proportion."""


def has_unreleased_pages(job: Job) -> bool:
    """The first range finds the page count, so it goes alone."""
    return not job.state.ended and job.progress.next_page <= (job.page_count or 1)


def release_range(job: Job, now: datetime) -> Job:
    if job.source.is_record:
        return start_record(job, now)
    first = last = job.progress.next_page
    if job.page_count is None:
        last = FIRST_RANGE_PAGES
    else:
        while last < job.page_count and cost(job, first, last + 1) <= RANGE_MEGAPIXELS:
            last += 1
    lease = Lease(Stage.PREPROCESSING, job.epoch, first, last, due_at=now)
    return with_progress(swap_lease(job, None, lease), next_page=last + 1)


def megapixels_in_flight(job: Job) -> int:
    """A task that waits for its retry does not count, so it holds up no other job."""
    return sum(
        cost(job, lease.first_page, lease.last_page)
        for lease in job.progress.leases
        if lease.due_at is None and lease.stage is not Stage.CLEANUP
    )


def cost(job: Job, first: int, last: int) -> int:
    """In megapixels. A task for the whole job has no first page."""
    if not first:
        return LEAST_MEGAPIXELS
    sizes = job.progress.page_megapixels[first - 1 : last]
    return sum(max(size, LEAST_MEGAPIXELS) for size in sizes) or UNMEASURED_MEGAPIXELS


def send_due(job: Job, now: datetime) -> tuple[Job, list[Task]]:
    tasks = []
    for lease in job.progress.leases:
        # Only a retry waits. Other times come from facts, whose clocks may run ahead of ours.
        if lease.due_at and (lease.due_at <= now or lease.attempt == 1):
            sent = replace(lease, due_at=None, sent_clock_ms=job.progress.clock_ms)
            job = swap_lease(job, lease, sent)
            tasks.append(_task(job, lease, now))
    return job, tasks


def _task(job: Job, lease: Lease, now: datetime) -> Task:
    sizes = job.progress.page_megapixels[max(lease.first_page - 1, 0) : lease.last_page or None]
    return Task(
        merchant=job.merchant,
        job_id=job.job_id,
        upload=lease.upload or job.upload,
        epoch=lease.epoch,
        lane=job.lane,
        stage=lease.stage,
        recipe=job.recipe,
        source_sha256=job.source.sha256,
        sent_at=now,
        page_count=job.page_count,
        first_page=lease.first_page,
        last_page=lease.last_page,
        attempt=lease.attempt,
        keep_pages=lease.keep_pages,
        approved_epoch=job.approved_epoch,
        megapixels=max(sizes, default=0),
        referral=job.referral,
        is_record=job.source.is_record,
        brand=job.brand,
        revision=len(job.revisions) + 1,
        erase=lease.erase,
        source_bytes=job.source.size,
    )


def run_clock(job: Job, elapsed_ms: int) -> Job:
    return with_progress(job, clock_ms=job.progress.clock_ms + elapsed_ms)


def age_tasks(job: Job, elapsed_ms: int) -> Job:
    """During a drain the deadline stands still, but a lost task must still be sent again."""
    leases = job.progress.leases
    aged = (replace(one, sent_clock_ms=one.sent_clock_ms - elapsed_ms) for one in leases)
    return with_progress(job, leases=tuple(aged))


def check_clock(job: Job, now: datetime, policy: Policy) -> Job:
    """End a job that is past its deadline, and make silent tasks due again."""
    clock_ms = job.progress.clock_ms
    if job.started_at and not job.state.ended and policy.is_overdue(clock_ms, job.pages_done):
        work = [lease for lease in job.progress.leases if lease.stage is not Stage.CLEANUP]
        stage, attempts = (work[0].stage, work[0].attempt) if work else (Stage.PREPROCESSING, 1)
        reason = Reason.DEADLINE_EXCEEDED
        return give_up(job, Failure(stage, FailureClass.UNKNOWN, reason, attempts, now))
    for lease in job.progress.leases:
        waited_ms = clock_ms - lease.sent_clock_ms
        if lease.due_at is None and policy.has_gone_silent(waited_ms, lease.resends):
            job = swap_lease(job, lease, replace(lease, due_at=now, resends=lease.resends + 1))
    return job

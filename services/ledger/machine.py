"""The state machine: facts folded into a job. Pure and monotonic.

A fact that repeats, comes late or belongs to an ended epoch gives back the very same job.
"""

from datetime import datetime, timedelta

from msgspec.structs import replace

from pageline.errors import Reason
from pageline.jobs.facts import (
    Cleaned,
    Fact,
    Failed,
    Prepared,
    Recognized,
    Started,
    Stored,
    Validated,
)
from pageline.jobs.model import (
    Failure,
    FailureClass,
    Job,
    Lease,
    Progress,
    Revision,
    Stage,
    State,
    Step,
    Timing,
)
from pageline.services.ledger.policy import Policy

TIMELINE_STEPS = 50
_ORDER = list(State)


def apply(job: Job, fact: Fact, policy: Policy) -> Job:
    body = fact.body
    if isinstance(body, Cleaned):
        lease = find_lease(job, Stage.CLEANUP, 0, fact.epoch)
        return swap_lease(job, lease) if lease else job
    if isinstance(body, Failed) and body.stage is Stage.CLEANUP:
        return _failed(job, fact, body, policy)
    if fact.epoch != job.epoch or job.state.ended:
        return job
    match body:
        case Started():
            changed = _start(job, fact)
        case Prepared():
            changed = _prepared(_start(job, fact), fact, body)
        case Recognized():
            changed = _finish_pages(_start(job, fact), fact.at, (body.page,))
        case Validated():
            changed = _validated(job)
        case Stored():
            changed = _stored(job, fact.at, body)
        case Failed():
            changed = _failed(job, fact, body, policy)
        case _:
            return job
    return job if changed == job else _add_timing(changed, fact.timing)


def _start(job: Job, fact: Fact) -> Job:
    if job.started_at:
        return job
    at = _in_order(job, fact.at - timedelta(milliseconds=fact.timing.work_ms if fact.timing else 0))
    # The deadline counts from here.
    leases = tuple(replace(lease, sent_clock_ms=0) for lease in job.progress.leases)
    job = with_progress(replace(job, started_at=at), clock_ms=0, leases=leases)
    return _advance(job, State.PREPARING, at)


def _prepared(job: Job, fact: Fact, prepared: Prepared) -> Job:
    lease = find_lease(job, Stage.PREPROCESSING, prepared.first_page)
    if lease is None:
        return job
    job = swap_lease(job, lease)
    if prepared.page_megapixels is not None:
        job = replace(job, page_count=len(prepared.page_megapixels))
        job = with_progress(job, page_megapixels=prepared.page_megapixels)
    for page in prepared.forwarded:
        if not _is_finished(job, page) and not find_lease(job, Stage.OCR, page):
            job = swap_lease(job, None, _forwarded_lease(job, Stage.OCR, page))
    if prepared.forwarded:
        job = _advance(job, State.OCR, fact.at)
    return _finish_pages(job, fact.at, prepared.finished)


def _finish_pages(job: Job, at: datetime, pages: tuple[int, ...]) -> Job:
    finished = bytearray(job.progress.finished.ljust(max(pages, default=0), b"\0"))
    for page in pages:
        finished[page - 1] = 1
        job = swap_lease(job, find_lease(job, Stage.OCR, page))
    job = replace(with_progress(job, finished=bytes(finished)), pages_done=finished.count(1))
    if job.pages_done != job.page_count or job.ocr_finished_at:
        return job
    at = _in_order(job, at)
    others = tuple(lease for lease in job.progress.leases if lease.stage is Stage.CLEANUP)
    job = with_progress(job, leases=(*others, Lease(Stage.VALIDATION, job.epoch, due_at=at)))
    return _advance(replace(job, ocr_finished_at=at, failure=None), State.VALIDATING, at)


def _validated(job: Job) -> Job:
    lease = find_lease(job, Stage.VALIDATION)
    return swap_lease(job, lease, _forwarded_lease(job, Stage.PUBLISHER)) if lease else job


def _stored(job: Job, at: datetime, stored: Stored) -> Job:
    if job.state is not State.VALIDATING:
        return job
    at = _in_order(job, at)
    pages = stored.page_count or job.pages_done
    revision = Revision(
        number=len(job.revisions) + 1,
        upload=job.upload,
        epoch=job.epoch,
        page_count=pages,
        recipe_version=job.recipe.version,
        artifacts=stored.artifacts,
        published_at=at,
        source_sha256=job.source.sha256,
        brand=job.brand,
        render_ms=stored.render_ms,
        scratch_bytes=stored.scratch_bytes,
    )
    job = replace(job, revisions=(*job.revisions, revision), published_at=at)
    job = replace(job, failure=None, redrives=0, page_count=pages, pages_done=pages)
    return _end(_advance(job, State.STORED, at), State.READY, at)


def _failed(job: Job, fact: Fact, failed: Failed, policy: Policy) -> Job:
    # A stage's failure can overtake the fact that would have opened its lease.
    if failed.stage is Stage.PUBLISHER:
        job = _validated(job)
    lease = find_lease(job, failed.stage, failed.first_page, fact.epoch)
    if not lease and failed.stage is Stage.OCR and not _is_finished(job, failed.first_page):
        lease = _forwarded_lease(job, Stage.OCR, failed.first_page)
    if not lease or lease.attempt != failed.attempt:
        return job
    at = _in_order(job, fact.at)
    failure = Failure(
        failed.stage, failed.failure_class, failed.reason, failed.attempt, at, detail=failed.detail
    )
    seconds = policy.seconds_until_retry(failed, job.job_id)
    if seconds is None:
        return give_up(_start(job, fact), failure)
    due_at = at + timedelta(milliseconds=round(1000 * seconds))
    job = swap_lease(job, lease, replace(lease, attempt=lease.attempt + 1, due_at=due_at))
    if failed.stage is Stage.CLEANUP:
        return job
    job = replace(_start(job, fact), failure=replace(failure, next_run_at=due_at))
    return note(job, "retry_scheduled", at, failure)


def start_record(job: Job, at: datetime) -> Job:
    """A JSON record has no pages to read, so it starts at validation."""
    at = _in_order(job, at)
    job = _advance(
        replace(job, started_at=at, ocr_finished_at=at, page_count=0), State.PREPARING, at
    )
    job = swap_lease(job, None, Lease(Stage.VALIDATION, job.epoch, due_at=at))
    return _advance(with_progress(job, next_page=2), State.VALIDATING, at)


def reject_as_duplicate(job: Job, original: str, at: datetime) -> Job:
    failure = Failure(Stage.VALIDATION, FailureClass.TERMINAL, Reason.DUPLICATE, 1, at)
    return give_up(job, replace(failure, original=original))


def reject_as_revoked(job: Job, at: datetime) -> Job:
    stage, reason = job.stage or Stage.PREPROCESSING, Reason.MERCHANT_REVOKED
    return give_up(job, Failure(stage, FailureClass.TERMINAL, reason, 1, at))


def give_up(job: Job, failure: Failure) -> Job:
    state = State.REJECTED if failure.failure_class is FailureClass.TERMINAL else State.FAILED
    job = _end(replace(job, failure=failure), state, failure.at)
    if (last := job.latest) is None:
        return job
    # What was published before is still good.
    return replace(job, state=State.READY, page_count=last.page_count, pages_done=last.page_count)


def _end(job: Job, state: State, at: datetime) -> Job:
    earlier = (lease for lease in job.progress.leases if lease.stage is Stage.CLEANUP)
    # Only what failed validation can be approved as it is.
    keep_pages = state is State.FAILED and job.stage is Stage.VALIDATION
    cleanup = Lease(Stage.CLEANUP, job.epoch, due_at=at, keep_pages=keep_pages, upload=job.upload)
    progress = Progress(clock_ms=job.progress.clock_ms, leases=(*earlier, cleanup))
    return note(replace(job, state=state, progress=progress), state, at, job.failure)


def _advance(job: Job, state: State, at: datetime) -> Job:
    if _ORDER.index(state) <= _ORDER.index(job.state):
        return job
    return note(replace(job, state=state), state, at)


def note(job: Job, event: str, at: datetime, failure: Failure | None = None) -> Job:
    cause = (failure.stage, failure.reason) if failure else (None, None)
    step = Step(_in_order(job, at), job.epoch, str(event), *cause)
    return replace(job, timeline=(*job.timeline, step)[-TIMELINE_STEPS:])


def _in_order(job: Job, at: datetime) -> datetime:
    """Facts come from machines whose clocks differ. A job's times never run backwards."""
    return max(at, job.timeline[-1].at) if job.timeline else at


def _add_timing(job: Job, timing: Timing | None) -> Job:
    if timing is None:
        return job
    totals = {total.stage: total for total in job.timings}
    before = totals.get(timing.stage, Timing(timing.stage, 0, 0))
    totals[timing.stage] = Timing(
        timing.stage, before.wait_ms + timing.wait_ms, before.work_ms + timing.work_ms
    )
    return replace(job, timings=tuple(totals.values()))


def _is_finished(job: Job, page: int) -> bool:
    return job.progress.finished[page - 1 : page] == b"\1"


def _forwarded_lease(job: Job, stage: Stage, page: int = 0) -> Lease:
    """For a task that one stage sent straight to the next."""
    return Lease(stage, job.epoch, page, page, sent_clock_ms=job.progress.clock_ms)


def find_lease(job: Job, stage: Stage, page: int = 0, epoch: int | None = None) -> Lease | None:
    wanted = stage, page, epoch or job.epoch
    leases = job.progress.leases
    return next((one for one in leases if (one.stage, one.first_page, one.epoch) == wanted), None)


def swap_lease(job: Job, old: Lease | None, *new: Lease) -> Job:
    kept = (lease for lease in job.progress.leases if lease is not old)
    job = with_progress(job, leases=(*kept, *new))
    retrying = job.failure and job.failure.next_run_at
    if retrying and all(lease.attempt == 1 for lease in job.progress.leases):
        return replace(job, failure=None)
    return job


def with_progress(job: Job, **changes: object) -> Job:
    return replace(job, progress=replace(job.progress, **changes))

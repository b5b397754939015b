"""An operator's decision about an ended epoch, folded into its job. Pure.

A decision names the epoch that the operator looked at, so it takes effect at most once.
"""

from msgspec.structs import replace

from pageline.jobs.facts import Fact, Reopened
from pageline.jobs.model import SOURCE, Action, Job, Lane, Lease, Progress, Stage, State
from pageline.services.ledger.machine import note, swap_lease, with_progress


def decide(job: Job, fact: Fact) -> Job:
    if fact.epoch != job.epoch or not job.state.ended or not job.keeps(job.upload, SOURCE):
        return job
    if not isinstance(fact.body, Reopened):
        dismissed = note(replace(job, dismissed=True), Action.DISMISS, fact.at)
        return dismissed if job.dead_letter else job
    if fact.body.action is Action.APPROVE:
        return _approve(job, fact)
    return _run_again(job, fact, fact.body)


def _next_epoch(job: Job, fact: Fact, action: Action) -> Job:
    # The old epoch's cleanup may not have run yet.
    progress = Progress(leases=tuple(replace(one, sent_clock_ms=0) for one in job.progress.leases))
    job = replace(job, epoch=job.epoch + 1, failure=None, dismissed=False, timings=())
    job = note(replace(job, progress=progress), action, fact.at)
    return replace(job, opened_at=job.timeline[-1].at)


def _run_again(job: Job, fact: Fact, reopened: Reopened) -> Job:
    return replace(
        _next_epoch(job, fact, reopened.action),
        state=State.QUEUED,
        # Work in bulk must not stand in the way of someone who is waiting.
        lane=job.lane if reopened.action is Action.RETRY else Lane.BATCH,
        recipe=reopened.recipe,
        brand=reopened.brand,
        started_at=None,
        ocr_finished_at=None,
        page_count=None,
        pages_done=0,
        approved_epoch=None,
        redrives=job.redrives + (reopened.action is Action.REDRIVE),
    )


def _approve(job: Job, fact: Fact) -> Job:
    """Go straight to validation, with the pages that the reviewer saw."""
    pages = job.pages_done
    approved = replace(
        _next_epoch(job, fact, Action.APPROVE),
        state=State.VALIDATING,
        approved_epoch=job.approved_epoch or job.epoch,
    )
    approved = with_progress(approved, finished=b"\1" * pages, next_page=pages + 1)
    return swap_lease(approved, None, Lease(Stage.VALIDATION, approved.epoch, due_at=fact.at))

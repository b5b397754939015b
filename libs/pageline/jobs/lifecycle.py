"""A job's state on an upload, which intake answers with before the ledger has written it."""

from msgspec.structs import replace

from pageline.jobs.facts import Accepted, Fact
from pageline.jobs.model import Job, Lease, Progress, Stage, State, Step


def queued_job(fact: Fact, accepted: Accepted, before: Job | None = None) -> Job:
    """With `before`, this is a corrected referral, or a file that comes again after deletion."""
    job = Job(
        merchant=fact.merchant,
        job_id=fact.job_id,
        upload=accepted.upload,
        epoch=1,
        lane=accepted.lane,
        state=State.QUEUED,
        source=accepted.source,
        recipe=accepted.recipe,
        correlation_id=accepted.correlation_id,
        accepted_at=fact.at,
        opened_at=min(fact.at, accepted.offered_at or fact.at),
        timeline=(Step(fact.at, 1, State.QUEUED.value),),
        traceparent=accepted.traceparent,
        referral=accepted.referral,
        brand=accepted.brand,
    )
    if before is None:
        return job
    if accepted.upload <= before.upload:
        return before
    at, epoch = max(fact.at, before.timeline[-1].at), before.epoch + 1
    owed = [
        replace(one, sent_clock_ms=0)
        for one in before.progress.leases
        if one.stage is Stage.CLEANUP
    ]
    if not before.state.ended:  # An operator ran it again while this upload was on its way.
        owed.append(Lease(Stage.CLEANUP, before.epoch, due_at=at, upload=before.upload))
    return replace(
        job,
        epoch=epoch,
        revisions=before.revisions,
        timeline=(*before.timeline, Step(at, epoch, State.QUEUED.value)),
        progress=Progress(leases=tuple(owed)),
        deleted_upload=before.deleted_upload,
        sourceless_upload=before.sourceless_upload,
    )

"""The intent to delete, which is committed before any byte goes. Pure."""

from datetime import datetime

from msgspec.structs import replace

from pageline.jobs.model import Erase, Job, Lease, Progress, Stage, State
from pageline.services.ledger.machine import find_lease, note, swap_lease


def delete(job: Job, state: State, at: datetime) -> Job:
    """Withdraw or expire. The new epoch makes every task and fact of the old ones a no-op."""
    epoch = job.epoch + 1
    lease = Lease(Stage.CLEANUP, epoch, due_at=at, upload=job.upload, erase=Erase.EVERYTHING)
    job = replace(job, epoch=epoch, state=state, failure=None, deleted_upload=job.upload)
    return note(replace(job, progress=Progress(leases=(lease,))), state, at)


def delete_source(job: Job) -> Job:
    """For a job that has just ended."""
    lease = find_lease(job, Stage.CLEANUP)
    if lease is None:
        return job
    job = swap_lease(job, lease, replace(lease, erase=Erase.SOURCE))
    return replace(job, sourceless_upload=job.upload)


def needless_cleanup(job: Job) -> Lease | None:
    """A record makes no temporary object, and a late task finds its archive and does nothing."""
    if not job.source.is_record or job.state is not State.READY or job.failure:
        return None
    lease = find_lease(job, Stage.CLEANUP)
    return lease if lease and lease.erase is Erase.TEMPORARY else None

"""A job as the API shows it."""

import msgspec

from pageline.api.jobs import ArtifactLink, FailureStatus, JobStatus
from pageline.jobs.events import ready_event
from pageline.jobs.model import Job


def job_status(job: Job) -> JobStatus:
    ready = ready_event(job, job.latest) if job.latest else None
    return JobStatus(
        job_id=job.job_id,
        merchant=job.merchant,
        state=job.state,
        reason=job.reason,
        lane=job.lane,
        epoch=job.epoch,
        revision=ready.revision if ready else None,
        page_count=job.page_count,
        pages_done=job.pages_done,
        accepted_at=job.accepted_at,
        started_at=job.started_at,
        ocr_finished_at=job.ocr_finished_at,
        published_at=job.published_at,
        source_sha256=job.source.sha256,
        recipe_version=ready.recipe_version if ready and job.state.ended else job.recipe.version,
        correlation_id=job.correlation_id,
        referral_id=job.referral.referral_id if job.referral else None,
        period=job.referral.period if job.referral else None,
        brand=job.latest.brand if job.latest and job.state.ended else job.brand,
        render_ms=job.latest.render_ms if job.latest else None,
        scratch_bytes=job.latest.scratch_bytes if job.latest else None,
        failure=msgspec.convert(job.failure, FailureStatus | None, from_attributes=True),
        artifacts=msgspec.convert(
            ready.artifacts if ready else (), list[ArtifactLink], from_attributes=True
        ),
    )

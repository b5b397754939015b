"""A job's first state, which intake answers with before the ledger has written it."""

from pageline.jobs.facts import Accepted, Fact
from pageline.jobs.model import Job, State, Step


def queued_job(fact: Fact, accepted: Accepted) -> Job:
    return Job(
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
        traceparent=accepted.traceparent,
        timeline=(Step(fact.at, 1, State.QUEUED.value),),
    )

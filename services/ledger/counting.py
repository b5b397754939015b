"""The metrics of what a transaction wrote."""

from collections.abc import Sequence

from pageline.jobs.events import DeadLetter, ReadyEvent
from pageline.jobs.model import FailureClass, Job, State
from pageline.observe import metrics
from pageline.stream.topics import Message


def count_committed(messages: Sequence[Message]) -> None:
    jobs = {message.job_id: message for message in messages if isinstance(message, Job)}
    for message in messages:
        if isinstance(message, ReadyEvent) and not message.deleted:
            job = jobs[message.job_id]
            waited = message.published_at - job.opened_at
            metrics.TIME_TO_READY.labels(job.lane).observe(max(0, waited.total_seconds()))
            metrics.PAGES_READY.inc(message.page_count)
            metrics.JOBS_ENDED.labels(job.lane, State.READY).inc()
        elif isinstance(message, DeadLetter):
            metrics.DEAD_LETTERS.labels(message.stage, message.reason).inc()
            if message.job_id:
                rejected = message.failure_class is FailureClass.TERMINAL
                outcome = State.REJECTED if rejected else State.FAILED
                metrics.JOBS_ENDED.labels(jobs[message.job_id].lane, outcome).inc()

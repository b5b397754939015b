"""The public events that follow from a change of state, or from an answer to an event. Pure."""

from collections.abc import Iterator

from pageline.jobs.events import DeadLetter, Outcome, deletion_event, ready_event
from pageline.jobs.facts import Answered
from pageline.jobs.model import FailureClass, Job, Stage
from pageline.stream.topics import Message


def of_change(before: Job, after: Job) -> Iterator[Message]:
    for revision in after.revisions[len(before.revisions) :]:
        yield ready_event(after, revision)
    if after.state.deleted and not before.state.deleted:
        yield deletion_event(after, after.timeline[-1].at)
    if after.state.ended and not before.state.ended and (failure := after.failure):
        yield DeadLetter(
            merchant=after.merchant,
            job_id=after.job_id,
            epoch=after.epoch,
            stage=failure.stage,
            failure_class=failure.failure_class,
            reason=failure.reason,
            attempts=failure.attempts,
            correlation_id=after.correlation_id,
            at=failure.at,
        )


def of_answer(answered: Answered) -> Iterator[Message]:
    yield (receipt := answered.receipt)
    if receipt.outcome is Outcome.REFUSED and receipt.reason and not answered.repeated:
        yield DeadLetter(
            merchant=receipt.merchant,
            job_id=None,
            epoch=None,
            stage=Stage.INTAKE,
            failure_class=FailureClass.TERMINAL,
            reason=receipt.reason,
            attempts=1,
            correlation_id=receipt.correlation_id,
            at=receipt.decided_at,
        )

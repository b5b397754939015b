"""What an endpoint is told of each event, and when it is told again. Pure."""

from collections.abc import Callable
from datetime import datetime, timedelta

import msgspec

from pageline.batches.model import Batch
from pageline.jobs.events import DeadLetter, ReadyEvent
from pageline.jobs.model import FailureClass

Event = ReadyEvent | DeadLetter | Batch

_FIRST_WAIT = timedelta(seconds=2)
_LONGEST_WAIT = timedelta(hours=4)
_PATIENCE = timedelta(days=1)


class Notice(msgspec.Struct, frozen=True):
    webhook_id: str
    body: str
    first_tried_at: datetime | None = None
    attempts: int = 0


def notice_of(event: Event, derive_id: Callable[..., str]) -> Notice | None:
    match event:
        case ReadyEvent(deleted=None):
            kind, at = "job.ready", event.published_at
            data = _pick(event, "job_id revision correlation_id page_count artifacts")
        case ReadyEvent():
            kind, at = "job.deleted", event.published_at
            data = _pick(event, "job_id revision correlation_id") | {"state": event.deleted}
        case DeadLetter(job_id=str()):
            rejected = event.failure_class is FailureClass.TERMINAL
            kind, at = "job.rejected" if rejected else "job.failed", event.at
            data = _pick(event, "job_id epoch correlation_id stage reason")
        case Batch(closed_at=datetime() as at):
            kind, data = "batch.closed", _pick(event, "batch_id period expected counts")
        case _:
            return None
    payload = {"type": kind, "timestamp": at, "data": {"merchant": event.merchant, **data}}
    body = msgspec.json.encode(payload).decode()
    subject = (str(data.get(name)) for name in ("job_id", "batch_id", "revision", "epoch"))
    webhook_id = derive_id("webhook", kind, event.merchant, at.isoformat(), *subject)
    return Notice(f"msg_{webhook_id}", body)


def retry_at(failed: Notice, at: datetime, chance: float) -> datetime | None:
    """None to give up. `chance`, from 0 to 1, takes up to a quarter off the wait."""
    if at - (failed.first_tried_at or at) >= _PATIENCE:
        return None
    wait: timedelta = min(_FIRST_WAIT * 3 ** min(failed.attempts - 1, 10), _LONGEST_WAIT)
    return at + wait * (1 - chance / 4)


def _pick(event: Event, names: str) -> dict[str, object]:
    return {name: getattr(event, name) for name in names.split()}

"""Where each member of a batch stands. Pure."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from pageline.batches.model import Ending
from pageline.errors import Reason
from pageline.jobs.model import State

UPLOAD = "upload"
CLEANUP = "cleanup"


class Seat(Struct, frozen=True, array_like=True):
    """A sealed member."""

    row: int
    referral_id: str | None
    sha256: str | None
    job_id: str | None
    refusal: str | None


class JobRow(NamedTuple):
    """The index's columns of a member's job. Decoding whole jobs would be too slow."""

    job_id: str
    state: str
    stage: str | None
    reason: str | None
    open: bool
    in_review: bool
    sha256: str
    archived_sha256: str | None
    opened_at: float
    changed_at: float


class Standing(NamedTuple):
    seat: Seat
    ending: Ending | None
    reason: str | None = None
    waiting_for: str | None = None
    job: JobRow | None = None


def mark_repeats(seats: Iterable[Seat]) -> list[Seat]:
    """A referral id's first usable row stands. A later one is a duplicate, or a conflict."""
    firsts: dict[str | None, Seat] = {}
    marked = []
    for seat in seats:
        if not seat.refusal and (first := firsts.setdefault(seat.job_id, seat)) is not seat:
            reason = Reason.DUPLICATE if first.sha256 == seat.sha256 else Reason.CONFLICT
            seat = Seat(seat.row, seat.referral_id, seat.sha256, seat.job_id, reason)
        marked.append(seat)
    return marked


def standing(
    seat: Seat, job: JobRow | None, refusals: Mapping[str, str], sealed_at: float
) -> Standing:
    if seat.refusal:
        return Standing(seat, _bad_ending(seat.refusal), seat.refusal)
    deleted = job and job.state in (State.WITHDRAWN, State.EXPIRED)
    is_its_job = job and seat.sha256 in (job.sha256, job.archived_sha256)
    if job is None or not is_its_job or (deleted and job.changed_at < sealed_at):
        if refusal := refusals.get(refusal_name(seat.job_id or "", seat.sha256 or "")):
            return Standing(seat, "rejected", refusal)
        return Standing(seat, None, waiting_for=UPLOAD)
    if not State(job.state).ended:
        return Standing(seat, None, None, job.stage, job)
    waiting_for = CLEANUP if job.open else None
    if job.archived_sha256 == seat.sha256:
        return Standing(seat, "archived", None, waiting_for, job)
    reason = job.reason or job.state
    failed = job.state == State.FAILED or job.in_review
    return Standing(seat, "failed" if failed else _bad_ending(reason), reason, waiting_for, job)


def refusal_name(job_id: str, sha256: str) -> str:
    return f"{job_id}-{sha256[:16].lower()}"


def _bad_ending(reason: str) -> Ending:
    return "duplicate" if reason == Reason.DUPLICATE else "rejected"

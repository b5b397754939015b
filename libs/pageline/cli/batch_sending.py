"""The steps of `pageline batch submit`. What goes wrong with a row is said on standard error."""

import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import msgspec
from rich.progress import Progress, TaskID

from pageline.api.batches import BatchStatus, Member
from pageline.api.jobs import JobStatus
from pageline.batches.manifest import (
    MAX_MANIFEST_BYTES,
    Entry,
    ManifestError,
    examine,
    read_manifest,
)
from pageline.batches.model import Proof
from pageline.cli.evidence import file_faults_explained
from pageline.cli.threads import in_threads
from pageline.client import ApiError, Client
from pageline.client.evidence import Evidence
from pageline.errors import Reason

_READ_WHOLE_BYTES = 1024 * 1024
_DETAILS_FETCHED = 200
_QUIET_SECONDS = 30


@dataclass(frozen=True)
class Canary:
    sampled: int
    passed: int
    p95_render_ms: int | None
    peak_scratch_bytes: int | None


def examine_manifest(manifest: Path, bar: Progress) -> list[Entry]:
    try:
        with file_faults_explained(), manifest.open("rb") as file:
            rows = read_manifest(file.read(MAX_MANIFEST_BYTES + 1))
    except ManifestError as error:
        raise click.UsageError(f"{manifest}: {error}") from None
    entries = [examine(row, manifest.parent) for row in bar.track(rows, description="Hashed")]
    if all(entry.cause for entry in entries):
        # A sealed batch is on record for ever, and this one is surely a slip.
        member, _, cause = entries[0]
        raise click.UsageError(
            f"{manifest}: No row can be sent. Paths start from the manifest's folder. "
            f"Row {member.row}: {cause}"
        )
    return entries


class Sending:
    def __init__(self, client: Client, period: str, entries: list[Entry], bar: Progress) -> None:
        self._client = client
        self._period = period
        self._bar = bar
        self._entries = {entry.member.row: entry for entry in entries}
        self._members = [entry.member for entry in entries]
        self._batch_id: str | None = None
        self._told: set[int] = set()
        self.has_lost_files = False
        """If so, the batch cannot close: a file has gone since it was hashed."""
        for member, _, cause in entries:
            if member.refusal:
                self._tell(member.row, "rejected", member.refusal, cause)

    def try_sample(self, size: int) -> Canary:
        """Comes before sealing, so that a failure leaves no batch open."""
        usable = _first_by("referral_id", [one for one in self._members if not one.refusal])
        usable = _first_by("sha256", usable)
        size = min(size, len(usable))
        rows = [usable[(2 * n + 1) * len(usable) // (2 * size)].row for n in range(size)]
        sent, good = self._send(rows, self._bar.add_task("Sample sent", total=size)), []
        for row in self._bar.track(list(sent), description="Sample ended"):
            job = self._client.wait(sent[row])
            if job.reason in (None, Reason.DUPLICATE):
                good.append(job)
            else:
                self._tell(row, job.state, job.reason, _detail(job))
        _say(_describe(canary := _measure(size, good)))
        return canary

    def seal_and_send(self) -> str:
        """Returns the batch's id."""
        sealed = self._client.seal_batch(self._period, self._members)
        self._batch_id, rows = sealed.batch_id, sealed.to_upload
        _say(f"Batch {sealed.batch_id}: {sealed.expected} rows, {len(rows)} to upload.")
        # Of two rows with the same bytes, the earlier must arrive first, to be the original.
        firsts = [one.row for one in _first_by("sha256", [self._entries[n].member for n in rows])]
        task = self._bar.add_task("Sent", total=len(rows))
        self._send(firsts, task)
        self._send(sorted(set(rows) - set(firsts)), task)
        if self.has_lost_files:
            _say("The batch stays open. Put those files back, and run this again.")
        return sealed.batch_id

    def tell_outcomes(self, batch_id: str) -> None:
        proof = msgspec.json.decode(self._client.proof(batch_id), type=Proof)
        rest = (one for one in proof.outcomes if one.row not in self._told)
        for number, one in enumerate(one for one in rest if one.outcome != "archived"):
            if one.original:
                self._tell(one.row, f"duplicate of job {one.original}")
            elif one.reason == Reason.CONFLICT:
                self._tell(one.row, one.outcome, one.reason, "Its id is taken by another file.")
            elif one.job_id and number < _DETAILS_FETCHED:
                detail = _detail(self._client.status(one.job_id))
                self._tell(one.row, one.outcome, one.reason, detail)
            else:
                self._tell(one.row, one.outcome, one.reason)

    def _send(self, rows: Sequence[int], task: TaskID) -> dict[int, str]:
        """Returns the job of each row that was taken in."""
        job_ids = {}
        for row, job_id in zip(rows, in_threads(self._upload, rows), strict=True):
            if job_id:
                job_ids[row] = job_id
            self._bar.advance(task)
        return job_ids

    def _upload(self, row: int) -> str | None:
        member, file, _ = self._entries[row]
        assert member.referral_id
        try:
            return self._client.submit_referral(
                file.read_bytes() if file.stat().st_size <= _READ_WHOLE_BYTES else file,
                member.referral_id,
                self._period,
                sha256=member.sha256,
                batch_id=self._batch_id,
            ).job_id
        except ApiError as error:
            if not error.refusal:
                raise
            self._tell(row, "rejected", error.refusal, str(error))
        except OSError as error:
            self.has_lost_files = True
            self._tell(row, "not sent", error.strerror)
        return None

    def _tell(self, row: int, *words: str | None) -> None:
        self._told.add(row)
        name = self._entries[row].member.referral_id
        _say(": ".join(filter(None, (f"Row {row} ({name})" if name else f"Row {row}", *words))))


def await_closing(service: Evidence, batch_id: str, bar: Progress) -> BatchStatus:
    found = service.batch(batch_id)
    task, changed_at = bar.add_task("Ended", total=found.expected), time.monotonic()
    while True:
        bar.update(task, completed=found.expected - found.pending)
        if found.state == "closed":
            return found
        # A status costs the service in proportion to the batch's size.
        quiet = time.monotonic() - changed_at
        time.sleep(min(0.2 + found.expected / 4000 + quiet / 10, 10))
        before, found = found, service.batch(batch_id)
        if found != before:
            changed_at = time.monotonic()
        elif quiet < _QUIET_SECONDS <= time.monotonic() - changed_at:
            _say(f"Still open: {'; '.join(found.waiting_for)}.")


def _first_by(field: str, members: Sequence[Member]) -> list[Member]:
    firsts: dict[str, Member] = {}
    return [one for one in members if firsts.setdefault(getattr(one, field), one) is one]


def _detail(job: JobStatus) -> str | None:
    return job.failure.detail if job.failure else None


def _measure(sampled: int, good: Sequence[JobStatus]) -> Canary:
    # An adopted archive has no time of its own.
    times = sorted(job.render_ms for job in good if job.render_ms)
    sizes = [job.scratch_bytes for job in good if job.scratch_bytes is not None]
    p95 = times[math.ceil(0.95 * len(times)) - 1] if times else None
    return Canary(sampled, len(good), p95, max(sizes, default=None))


def _describe(canary: Canary) -> str:
    passed = f"Canary: {canary.passed} of {canary.sampled} passed."
    if canary.p95_render_ms is None:
        return passed
    return (
        f"{passed} p95 render time {canary.p95_render_ms} ms, "
        f"peak scratch use {canary.peak_scratch_bytes} bytes a job."
    )


def _say(line: str) -> None:
    # One write, so that threads' lines do not mix, and through the bar, which redirects it.
    sys.stderr.write(f"{line}\n")

"""One partition's audit chains, and the batches that close onto them. No I/O."""

from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from pageline.audit.chain import linked
from pageline.audit.model import PAGELINE, AuditRecord
from pageline.audit.signing import sign
from pageline.batches.model import Batch
from pageline.jobs.facts import BatchSealed, BatchSettled, Cleaned, Fact, Noted
from pageline.jobs.model import Job, Lease, State, Step
from pageline.services.ledger.memory import Memory

_ACTIONS = {
    State.QUEUED: "accepted",
    State.PREPARING: "started",
    "retry_scheduled": "retried",
    State.READY: "archived",
    State.FAILED: "quarantined",
}
_NOT_AUDITED = (State.OCR, State.VALIDATING, State.STORED, "moved_to_batch")


class Trail:
    def __init__(self, memory: Memory, key: Ed25519PrivateKey) -> None:
        self._memory = memory
        self._key = key
        self._records: dict[str, list[AuditRecord]] = {}
        self._batches: dict[tuple[str, str], Batch] = {}

    def record_change(self, before: Job | None, job: Job, actor: str | None) -> None:
        for step in _new_steps(before, job):
            if step.event in _NOT_AUDITED:
                continue
            archived = step.event == State.READY
            self._append(
                AuditRecord(
                    job.merchant,
                    step.at,
                    _ACTIONS.get(step.event, step.event),
                    actor or PAGELINE,
                    job_id=job.job_id,
                    epoch=step.epoch,
                    reason=step.reason,
                    sha256=job.revisions[-1].archive.sha256 if archived else job.source.sha256,
                )
            )

    def record_deletion(self, job: Job, lease: Lease, at: datetime, cleaned: Cleaned) -> None:
        record = AuditRecord(job.merchant, at, "deleted", PAGELINE, job.job_id, epoch=lease.epoch)
        self._append(
            replace(record, reason=lease.erase, sha256=job.source.sha256, count=cleaned.objects)
        )

    def fold(self, fact: Fact, body: Noted | BatchSealed | BatchSettled) -> None:
        record = AuditRecord(fact.merchant, fact.at, "", fact.actor or PAGELINE)
        if isinstance(body, Noted):
            about = {"job_id": fact.job_id or None, "epoch": fact.epoch or None}
            details = {"reason": body.reason, "sha256": body.sha256, "count": body.count}
            self._append(replace(record, action=body.action, **about, **details))
            return
        key = fact.merchant, body.batch_id
        batch = self._batches.get(key) or self._memory.batch(*key)
        record = replace(record, batch_id=body.batch_id)
        if isinstance(body, BatchSealed) and batch is None:
            sha256, count = body.members_sha256, body.expected
            self._append(replace(record, action="batch_sealed", sha256=sha256, count=count))
            self._batches[key] = Batch(*key, body.period, "open", count, sha256, fact.at)
        elif isinstance(body, BatchSettled) and batch and batch.state == "open":
            self._batches[key] = self._close(batch, body, record)

    def take_messages(self) -> list[AuditRecord | Batch]:
        for chain in self._records.values():
            chain[-1] = replace(chain[-1], signature=sign(self._key, chain[-1]))
        records = [record for chain in self._records.values() for record in chain]
        batches, self._records, self._batches = self._batches.values(), {}, {}
        return [*records, *batches]

    def _close(self, batch: Batch, settled: BatchSettled, record: AuditRecord) -> Batch:
        sha256 = settled.outcomes_sha256
        last = self._append(
            replace(record, action="batch_closed", sha256=sha256, count=batch.expected)
        )
        batch = replace(batch, state="closed", closed_at=record.at, counts=settled.counts)
        batch = replace(
            batch, outcomes_sha256=sha256, audit_sequence=last.sequence, audit_hash=last.hash
        )
        return replace(batch, signature=sign(self._key, batch))

    def _append(self, record: AuditRecord) -> AuditRecord:
        chain = self._records.setdefault(record.merchant, [])
        last = chain[-1] if chain else self._memory.last_audit_record(record.merchant)
        chain.append(linked(record, last))
        return chain[-1]


def _new_steps(before: Job | None, job: Job) -> Iterator[Step]:
    known = before.timeline[-1] if before else None
    return reversed(list(takewhile(lambda step: step is not known, reversed(job.timeline))))

"""Referrals with the same bytes run one after another, so that only the first is archived."""

from pageline.jobs.model import Job
from pageline.services.ledger.memory import Memory
from pageline.services.ledger.scheduler import Key

Digest = tuple[str, str]


class Twins:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._running: dict[Key, Digest] = {}
        self._waiting: dict[Digest, list[Key]] = {}
        """Has an entry for each digest that is running."""
        self._uncommitted: dict[Digest, str] = {}

    def original(self, job: Job) -> str | None:
        """Another job that has archived this one's bytes."""
        digest = _digest(job)
        found = self._uncommitted.get(digest) or self._memory.archived_as(*digest)
        return None if found == job.job_id else found

    def holds_back(self, job: Job) -> bool:
        """If so, `track` names the job again once its twin has ended."""
        if (waiting := self._waiting.get(_digest(job))) is not None:
            waiting.append(job.key)
        return waiting is not None

    def track(self, job: Job) -> list[Key]:
        """Call with every change to a referral. Returns the jobs that need wait no longer."""
        if job.latest and job.state.ended:
            self._uncommitted[job.merchant, job.latest.source_sha256] = job.job_id
        if not job.state.ended and job.progress.next_page > 1:
            self._waiting.setdefault(self._running.setdefault(job.key, _digest(job)), [])
            return []
        digest = self._running.pop(job.key, None)
        return self._waiting.pop(digest, []) if digest else []

    def committed(self) -> None:
        self._uncommitted.clear()


def _digest(job: Job) -> Digest:
    return job.merchant, job.source.sha256

"""When to try again, and when to stop. Pure."""

import random
from dataclasses import dataclass
from typing import Self

from pageline.jobs.facts import Failed
from pageline.jobs.model import FailureClass, Stage
from pageline.settings import Settings

_PAGES_PER_DEADLINE = 500


@dataclass(frozen=True)
class Policy:
    max_attempts: int
    retry_seconds: float
    max_retry_seconds: float
    silence_seconds: float
    deadline_seconds: float
    interactive_pages: int = 20

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(**settings.model_dump(include=set(cls.__dataclass_fields__)))

    def seconds_until_retry(self, failed: Failed, job_id: str) -> float | None:
        """None means give up. Cleanup never does: it holds no job up, and must not leave bytes."""
        may_pass = failed.failure_class in (FailureClass.TRANSIENT, FailureClass.DELAYED)
        if failed.stage is not Stage.CLEANUP and (
            not may_pass or failed.attempt >= self.max_attempts
        ):
            return None
        if failed.retry_after_seconds is not None:
            return min(max(failed.retry_after_seconds, 0), self.max_retry_seconds)
        ceiling = min(self.retry_seconds * 2 ** min(failed.attempt - 1, 30), self.max_retry_seconds)
        # Seeded, so that folding the same fact again gives the same state.
        jitter = random.Random(f"{job_id}/{failed.first_page}/{failed.attempt}")
        return jitter.uniform(ceiling / 2, ceiling)

    def is_overdue(self, clock_ms: int, pages_done: int) -> bool:
        """Finished pages earn more time, so that a long job that is getting on is no straggler."""
        return clock_ms > 1000 * self.deadline_seconds * (1 + pages_done / _PAGES_PER_DEADLINE)

    def has_gone_silent(self, waited_ms: int, resends: int) -> bool:
        return bool(waited_ms >= 1000 * self.silence_seconds * 2 ** min(resends, 6))

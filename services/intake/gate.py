"""Admission control: while the queue is too old, new batch uploads are put off."""

import asyncio
import math

from pageline.jobs.model import Lane, Stage
from pageline.merchants.model import Mode
from pageline.observe import metrics
from pageline.runtime import Runtime
from pageline.stream.backlog import Backlog
from pageline.stream.job_index import JobIndex
from pageline.stream.topics import merchant_partition

_SHORTEST_WAIT, _LONGEST_WAIT = 2, 60
_INTERACTIVE_PAGES = """
SELECT total(pages_left) FROM jobs INDEXED BY backlog
WHERE open AND partition = ? AND lane = 'interactive' AND merchant = ?
"""


class BusyError(Exception):
    def __init__(self, job_id: str, retry_after: int) -> None:
        self.job_id = job_id
        self.retry_after = retry_after


class Gate:
    def __init__(self, runtime: Runtime, index: JobIndex, backlog: Backlog) -> None:
        self._runtime = runtime
        self._settings = runtime.settings
        self._index = index
        self._backlog = backlog

    @property
    def is_open(self) -> bool:
        """A job that is being retried is slow for its own reasons, so it closes nothing."""
        limit = self._settings.oldest_batch_seconds
        return all(queue.retrying or queue.age <= limit for queue in self._backlog.queues)

    def puts_off(self, merchant: str, lane: Lane) -> bool:
        if self.is_open or lane is Lane.BATCH:
            return not self.is_open
        # Past its allowance, an interactive upload would become batch work.
        partition = merchant_partition(merchant, self._settings.partitions)
        ((pages,),) = self._index.query(_INTERACTIVE_PAGES, partition, merchant)
        return bool(pages >= self._settings.interactive_pages)

    def refusal(self, job_id: str) -> BusyError:
        """The wait is the time that the target rate needs to bring the backlog within bounds."""
        pages = sum(queue.pages for queue in self._backlog.queues)
        seconds = 60 * pages / self._settings.target_pages_per_minute
        excess = math.ceil(seconds - self._settings.oldest_batch_seconds)
        return BusyError(job_id, min(max(excess, _SHORTEST_WAIT), _LONGEST_WAIT))

    async def export(self) -> None:
        while True:
            metrics.ADMISSION_OPEN.labels(Lane.BATCH).set(self.is_open)
            for stage in Stage:
                control = self._runtime.config.control(stage)
                paused = self._runtime.config.mode(stage) is Mode.PAUSED
                by_alert = bool(control and control.alert)
                metrics.STAGE_PAUSED.labels(stage, "true").set(paused and by_alert)
                metrics.STAGE_PAUSED.labels(stage, "false").set(paused and not by_alert)
            await asyncio.sleep(1)

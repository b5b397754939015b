"""Which job's pages go next, on one partition. Pure.

A merchant may have `window` megapixels in flight in each lane, and a lane twice that in all. The
merchant with the least in flight goes first, and equals take turns.
"""

from collections import Counter, OrderedDict
from itertools import islice

from pageline.jobs.model import Job, Lane
from pageline.services.ledger.dispatch import has_unreleased_pages, megapixels_in_flight

JOBS_SIDE_BY_SIDE = 4
"""A merchant's oldest few jobs share its window, so a long one does not block a short one."""

Key = tuple[str, str]


class Scheduler:
    def __init__(self) -> None:
        self._lanes = {lane: _LaneQueue() for lane in Lane}

    def track(self, job: Job) -> None:
        """Call with every change to a job."""
        for lane, queue in self._lanes.items():
            here = lane is job.lane
            queue.set_load(job.key, megapixels_in_flight(job) if here else 0)
            queue.set_waiting(job, here and has_unreleased_pages(job))

    def next_job(self, window: int) -> Key | None:
        return next(filter(None, (queue.pick(window) for queue in self._lanes.values())), None)


class _LaneQueue:
    def __init__(self) -> None:
        self._waiting: OrderedDict[str, OrderedDict[Key, None]] = OrderedDict()
        self._job_load: Counter[Key] = Counter()
        self._merchant_load: Counter[str] = Counter()
        self._load = 0

    def set_load(self, key: Key, megapixels: int) -> None:
        merchant, change = key[0], megapixels - self._job_load.pop(key, 0)
        self._load += change
        if megapixels:
            self._job_load[key] = megapixels
        if load := self._merchant_load.pop(merchant, 0) + change:
            self._merchant_load[merchant] = load

    def set_waiting(self, job: Job, waiting: bool) -> None:
        key, merchant = job.key, job.merchant
        jobs = self._waiting.setdefault(merchant, OrderedDict())
        if not waiting:
            jobs.pop(key, None)
        elif key not in jobs:
            jobs[key] = None
            # A job that has begun comes back for its next range ahead of those that have not.
            jobs.move_to_end(key, last=job.started_at is None)
        if not jobs:
            del self._waiting[merchant]

    def pick(self, window: int) -> Key | None:
        if not self._waiting or self._load >= 2 * window:
            return None
        # Only so many merchants can have a load, so the least is among the first that many + 1.
        candidates = islice(self._waiting, len(self._merchant_load) + 1)
        merchant = min(candidates, key=self._merchant_load.__getitem__)
        if self._merchant_load[merchant] >= window:
            return None
        self._waiting.move_to_end(merchant)
        oldest = islice(self._waiting[merchant], JOBS_SIDE_BY_SIDE)
        return min(oldest, key=self._job_load.__getitem__)

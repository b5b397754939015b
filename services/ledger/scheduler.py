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
        self._interactive_pages = _Tally()

    def track(self, job: Job) -> None:
        """Call with every change to a job."""
        self._interactive_pages.set(job.key, job.pages_left * (job.lane is Lane.INTERACTIVE))
        for lane, queue in self._lanes.items():
            here = lane is job.lane
            queue.load.set(job.key, megapixels_in_flight(job) if here else 0)
            queue.set_waiting(job, here and has_unreleased_pages(job))

    def batch_megapixels(self, merchant: str) -> int:
        return self._lanes[Lane.BATCH].load.merchants[merchant]

    def set_aside(self, job: Job) -> None:
        """Until it is tracked again."""
        self._lanes[job.lane].set_waiting(job, False)

    def other_interactive_pages(self, job: Job) -> int:
        """What the job's merchant has waiting in the interactive lane, apart from this job."""
        pages = self._interactive_pages
        return pages.merchants[job.merchant] - pages.jobs[job.key]

    def next_job(self, window: int) -> Key | None:
        return next(filter(None, (queue.pick(window) for queue in self._lanes.values())), None)


class _Tally:
    """An amount for each job, with its sums. A zero takes no memory."""

    def __init__(self) -> None:
        self.jobs: Counter[Key] = Counter()
        self.merchants: Counter[str] = Counter()
        self.total = 0

    def set(self, key: Key, amount: int) -> None:
        merchant, change = key[0], amount - self.jobs.pop(key, 0)
        self.total += change
        if amount:
            self.jobs[key] = amount
        if summed := self.merchants.pop(merchant, 0) + change:
            self.merchants[merchant] = summed


class _LaneQueue:
    def __init__(self) -> None:
        self._waiting: OrderedDict[str, OrderedDict[Key, None]] = OrderedDict()
        self.load = _Tally()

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
        if not self._waiting or self.load.total >= 2 * window:
            return None
        # Only so many merchants can have a load, so the least is among the first that many + 1.
        candidates = islice(self._waiting, len(self.load.merchants) + 1)
        merchant = min(candidates, key=self.load.merchants.__getitem__)
        if self.load.merchants[merchant] >= window:
            return None
        self._waiting.move_to_end(merchant)
        oldest = islice(self._waiting[merchant], JOBS_SIDE_BY_SIDE)
        return min(oldest, key=self.load.jobs.__getitem__)

"""Close each batch whose outcomes, archives and deletions agree. Every replica may do it."""

import asyncio
import logging
from contextlib import suppress

import msgspec

from pageline.audit.signing import canonical, digest
from pageline.batches.model import Batch, Counts, MemberOutcome
from pageline.errors import JobError, OutageError
from pageline.jobs.facts import BatchSettled, Fact
from pageline.jobs.model import REPORT, Job, Revision, now
from pageline.runtime import Runtime
from pageline.services.intake.batches.sealing import Batches, Key
from pageline.services.intake.batches.standing import Seat, Standing
from pageline.services.intake.read_model import ReadModel
from pageline.stages.uploads import open_artifact
from pageline.storage.store import MissingObjectError

OUTCOMES = "outcomes"
_LOOK_SECONDS = 0.5
_READS_AT_ONCE = 16
_STALLED_SECONDS = 30

log = logging.getLogger(__name__)


class Closer:
    def __init__(self, runtime: Runtime, jobs: ReadModel, batches: Batches) -> None:
        self._runtime = runtime
        self._jobs = jobs
        self._batches = batches
        self._stragglers: dict[Key, Seat] = {}
        self._next_look: dict[Key, float] = {}
        self.damaged: dict[Key, list[int]] = {}
        """The rows whose archives did not read back."""

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            for key in list(self._batches.open):
                if clock() >= self._next_look.get(key, 0):
                    with suppress(OutageError):
                        pause = await self._try_to_close(key)
                        self._next_look[key] = clock() + pause

    async def _try_to_close(self, key: Key) -> float:
        """Returns the seconds until it is worth another try."""
        batch = self._batches.known[key]
        try:
            if straggler := self._stragglers.get(key):
                (last,) = await self._batches.standings(batch, [straggler])
                if last.waiting_for:
                    return 0 if last.job else 1
            standings = await self._batches.standings(batch)
            if waiting := [one.seat for one in standings if one.waiting_for]:
                self._stragglers[key] = waiting[-1]
                return 0
            await self._batches.followers[1].catch_up()
            if self._batches.undeleted_scratch(standings):
                return len(standings) / 20_000
            return await self._settle(batch, standings)
        except (MissingObjectError, JobError):
            log.error("batch_damaged", extra={"merchant": key[0], "batch_id": key[1]})
            return _STALLED_SECONDS

    async def _settle(self, batch: Batch, standings: list[Standing]) -> float:
        key, found = (batch.merchant, batch.batch_id), []
        for start in range(0, len(standings), _READS_AT_ONCE):
            some = standings[start : start + _READS_AT_ONCE]
            found += await asyncio.gather(*(self._outcome(batch.merchant, one) for one in some))
        if await self._batches.standings(batch) != standings:
            return 0  # A member was corrected, run again or deleted while the archives were read.
        rows = (one.seat.row for one, outcome in zip(standings, found, strict=True) if not outcome)
        self.damaged[key] = list(rows)
        if self.damaged[key]:
            return _STALLED_SECONDS
        box = await self._batches.box(batch)
        await box.put(OUTCOMES, canonical(found))
        outcomes = msgspec.json.decode(await box.get(OUTCOMES), type=list[MemberOutcome])
        counts = Counts.of(one.outcome for one in outcomes)
        settled = BatchSettled(batch.batch_id, counts, digest(outcomes))
        await self._runtime.sender.send([Fact(batch.merchant, "", 0, now(), settled)])
        return _STALLED_SECONDS

    async def _outcome(self, merchant: str, standing: Standing) -> MemberOutcome | None:
        """None if its archive is not what was published."""
        seat, ending = standing.seat, standing.ending
        assert ending
        job = standing.job and self._jobs.index.get(merchant, standing.job.job_id)
        revision = job.latest if job and ending == "archived" else None
        if ending == "archived" and not (
            job and revision and await self._reads_back(job, revision)
        ):
            return None
        original = job.failure.original if job and job.failure else seat.job_id
        return MemberOutcome(
            row=seat.row,
            outcome=ending,
            referral_id=seat.referral_id,
            source_sha256=seat.sha256,
            job_id=job.job_id if job else None,
            reason=standing.reason,
            original=original if ending == "duplicate" else None,
            epoch=job.epoch if job else None,
            revision=revision.number if revision else None,
            archive_sha256=revision.archive.sha256 if revision else None,
        )

    async def _reads_back(self, job: Job, revision: Revision) -> bool:
        with suppress(MissingObjectError, JobError):
            box, name = await open_artifact(self._runtime, job, revision, REPORT)
            return (await box.digest(name)).sha256 == revision.archive.sha256
        return False

"""Find and remove the objects that crashes left. A slow walk, since none of them is urgent."""

import asyncio
import heapq
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import timedelta

from pageline.errors import JobError, OutageError
from pageline.jobs.admission import ABANDONED
from pageline.jobs.facts import Fact, Noted
from pageline.jobs.model import SOURCE, Job, Stage, now
from pageline.runtime import Runtime
from pageline.services.intake.read_model import ReadModel
from pageline.stages.uploads import Upload, read_admission
from pageline.storage import layout
from pageline.storage.store import MissingObjectError, ObjectInfo
from pageline.storage.vault import KEY_NAME

_PER_WALK = 1000
_IDLE_SHARE, _FREE_SECONDS = 100, 10
"""The sweeper rests this many times as long as it walked, past what a busy moment can add."""

Place = tuple[str, str, int]


class Sweeper:
    def __init__(self, runtime: Runtime, jobs: ReadModel) -> None:
        self._runtime = runtime
        self._jobs = jobs

    async def run(self) -> None:
        walked = 0.0
        while True:
            await asyncio.sleep(max(self._runtime.settings.temporary_seconds, _IDLE_SHARE * walked))
            with suppress(OutageError):
                while True:
                    began = time.monotonic()
                    removed = await self._sweep()
                    walked = time.monotonic() - began - _FREE_SECONDS
                    if removed < _PER_WALK:
                        break

    async def _sweep(self) -> int:
        await self._jobs.catch_up()
        oldest: list[tuple[float, Place, list[str]]] = []
        async for place, objects in self._old_boxes():
            if doomed := self._doomed(place, [one.key for one in objects]):
                heapq.heappush(oldest, (-objects[0].modified.timestamp(), place, doomed))
                if len(oldest) > _PER_WALK:
                    heapq.heappop(oldest)
        removed = 0
        for _, place, doomed in sorted(oldest, reverse=True):
            with suppress(JobError, MissingObjectError):  # Damage is for `verify` to report.
                removed += bool(await self._remove(place, doomed))
        async for found in self._runtime.store.list(layout.ARCHIVE):
            await self._remove_if_deleted(found.key)
        return removed

    async def _old_boxes(self) -> AsyncIterator[tuple[Place, list[ObjectInfo]]]:
        """The boxes in which nothing has been written for the temporary files' time."""
        before = now() - timedelta(seconds=self._runtime.settings.temporary_seconds)
        place, objects = None, list[ObjectInfo]()
        async for found in self._runtime.store.list(layout.JOBS):
            if (here := layout.box_of(found.key)) != place:
                if place and max(one.modified for one in objects) < before:
                    yield place, objects
                place, objects = here, []
            objects.append(found)
        if place and max(one.modified for one in objects) < before:
            yield place, objects

    def _doomed(self, place: Place, keys: Sequence[str]) -> list[str]:
        job = self._jobs.index.get(*place[:2])
        if job is None or place[2] > job.upload:
            # Some ledger has finished this, so the topics are not the ones that it was made with.
            # Without its source it has no admission, but its key still opens an archive.
            return [] if any(key.endswith(layout.ENDED) for key in keys) else list(keys)
        if place[2] <= job.deleted_upload:
            return list(keys)
        return [] if job.open else [key for key in keys if not _is_needed(job, place[2], key)]

    async def _remove(self, place: Place, keys: Sequence[str]) -> int:
        upload, job = Upload(self._runtime, *place), self._jobs.index.get(*place[:2])
        if job and job.deleted_upload < upload.number <= job.upload:
            keys = self._doomed(place, keys)
            for key in keys:
                await self._runtime.store.delete(key)
        elif (job and upload.number <= job.deleted_upload) or await self._abandon(upload):
            await upload.delete(0)
        else:
            return 0
        if keys:
            await self._note(upload.merchant, upload.job_id, len(keys))
        return len(keys)

    async def _abandon(self, upload: Upload) -> bool:
        """Take the admission's place, so that an upload that is still arriving moves on."""
        if await upload.is_deleted():
            return True
        box = await upload.open()
        await box.put(layout.ADMISSION, ABANDONED)
        if admission := read_admission(await box.get(layout.ADMISSION)):
            await self._runtime.sender.send([admission.fact])  # Intake died before it could.
        return admission is None

    async def _remove_if_deleted(self, key: str) -> None:
        with suppress(ValueError):  # not one of Pageline's keys
            _, merchant, _, job_id, _ = key.split("/")
            where = "job_id = ? AND merchant = ? AND state IN ('withdrawn', 'expired')"
            for job in self._jobs.index.select(where, job_id, merchant):
                if layout.archive_epoch(key) <= job.epoch:
                    await self._runtime.store.delete(key)
                    await self._note(merchant, job_id, 1)

    async def _note(self, merchant: str, job_id: str, count: int) -> None:
        noted = Noted("deleted", "swept", count=count)
        await self._runtime.sender.send([Fact(merchant, job_id, 0, now(), noted)])


def _is_needed(job: Job, upload: int, key: str) -> bool:
    name = key.removeprefix(layout.box(*job.key, upload))
    if name == KEY_NAME or name.endswith(layout.ENDED):
        return True
    if not job.keeps(upload, SOURCE):
        return False
    if name.startswith(layout.WORK):
        epoch, kind = layout.work_epoch_and_kind(key)
        in_review = job.failure is not None and job.failure.stage is Stage.VALIDATION
        return epoch > job.epoch or (in_review and kind == "page")
    lost_a_race = name.startswith(SOURCE) and name != layout.source(job.source.sha256)
    return upload < job.upload or not lost_a_race

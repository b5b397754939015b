"""The stored objects of one task's epoch. Every write is first-write-wins."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec

from pageline.documents.model import Page, Raster
from pageline.errors import Reason, ReviewError
from pageline.jobs.admission import Admission
from pageline.jobs.tasks import Task
from pageline.stages.uploads import Upload, read_admission
from pageline.storage import layout
from pageline.storage.store import MissingObjectError, disk_faults_as_outages
from pageline.storage.vault import Box

_PAGES_AT_ONCE = 16


class EpochObjects:
    def __init__(self, upload: Upload, box: Box, task: Task) -> None:
        self.upload = upload
        self.box = box
        self._task = task
        self._epoch = task.epoch

    async def has_ended(self) -> bool:
        return await self.box.exists(layout.ended(self._epoch))

    async def end(self, *, keep_pages: bool) -> int:
        """Stop the epoch's tasks, and delete its temporary objects and any from before."""
        await self.box.put(layout.ended(self._epoch), b"kept" if keep_pages else b"")
        return 0 if self._task.is_record else await self.delete_leftovers()

    async def delete_leftovers(self) -> int:
        keep_pages = bool(await self.box.get(layout.ended(self._epoch)))

        def is_leftover(key: str) -> bool:
            epoch, kind = layout.work_epoch_and_kind(key)
            return epoch <= self._epoch and not (keep_pages and kind == "page")

        return await self.upload.delete_where(is_leftover, self.upload.prefix + layout.WORK)

    async def admission(self) -> Admission | None:
        return read_admission(await self.box.get(layout.ADMISSION))

    def artifact(self, name: str) -> tuple[Box, str]:
        return self.upload.locate(self.box, self._task.revision, self._epoch, name)

    async def has_raster(self, number: int) -> bool:
        return await self.box.exists(layout.raster(self._epoch, number))

    async def put_raster(self, raster: Raster) -> None:
        name = layout.raster(self._epoch, raster.number)
        await self.box.put(name, msgspec.msgpack.encode(raster))

    async def raster(self, number: int) -> Raster:
        stored = await self.box.get(layout.raster(self._epoch, number))
        return msgspec.msgpack.decode(stored, type=Raster)

    async def delete_raster(self, number: int) -> None:
        key = self.upload.prefix + layout.raster(self._epoch, number)
        await self.upload.runtime.store.delete(key)

    async def has_page(self, number: int) -> bool:
        return await self.box.exists(layout.page(self._epoch, number))

    async def put_page(self, page: Page) -> None:
        await self.box.put(layout.page(self._epoch, page.number), msgspec.json.encode(page))

    async def download_pages(self, into: Path) -> None:
        """Write every page's result, one a line, in order."""
        with disk_faults_as_outages(), into.open("wb") as lines:
            async for page in self._pages():
                lines.write(page + b"\n")

    async def _pages(self) -> AsyncIterator[bytes]:
        epoch = self._task.approved_epoch or self._epoch
        numbers = range(1, (self._task.page_count or 0) + 1)
        for start in range(0, len(numbers), _PAGES_AT_ONCE):
            names = [layout.page(epoch, n) for n in numbers[start : start + _PAGES_AT_ONCE]]
            try:
                pages = await asyncio.gather(*map(self.box.get, names))
            except MissingObjectError:
                raise ReviewError(Reason.PAGES_MISSING) from None
            for page in pages:
                yield page

    async def source(self) -> bytes:
        data = await self.box.get(layout.source(self._task.source_sha256))
        self._check_source(hashlib.sha256(data).hexdigest())
        return data

    async def check_source(self) -> None:
        self._check_source((await self.box.digest(layout.source(self._task.source_sha256))).sha256)

    async def download_source(self, into: Path) -> None:
        with disk_faults_as_outages(), into.open("wb") as file:
            digest = await self.box.download(layout.source(self._task.source_sha256), file)
        self._check_source(digest.sha256)

    def _check_source(self, sha256: str) -> None:
        if sha256 != self._task.source_sha256:
            raise ReviewError(Reason.OBJECT_DAMAGED)

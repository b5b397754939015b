"""All that is stored of one upload of a job, and its deletion."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import msgspec

from pageline.jobs.admission import Admission
from pageline.jobs.model import REPORT, Job, Referral, Revision
from pageline.runtime import Runtime
from pageline.storage import layout
from pageline.storage.store import MissingObjectError
from pageline.storage.vault import KEY_NAME, Box


@dataclass(frozen=True)
class Upload:
    runtime: Runtime
    merchant: str
    job_id: str
    number: int
    referral: Referral | None = None

    @cached_property
    def prefix(self) -> str:
        return layout.box(self.merchant, self.job_id, self.number)

    async def open(self) -> Box:
        return await self.runtime.vault.open_box(self.prefix)

    async def admission(self) -> Admission | None:
        try:
            return read_admission(await (await self.open()).get(layout.ADMISSION))
        except MissingObjectError:
            return None

    def locate(self, box: Box, revision: int, epoch: int, name: str) -> tuple[Box, str]:
        """Where an artifact stands."""
        if name == REPORT and self._archives:
            return box.at(self._archives), layout.archive(revision, epoch)
        return box, layout.artifact(epoch, name)

    async def is_deleted(self) -> bool:
        return await self.runtime.store.size(self._tombstone) is not None

    async def delete(self, last_epoch: int) -> int:
        """The key goes before the objects, so whatever a late worker writes is unreadable."""
        store = self.runtime.store
        await store.create(self._tombstone, b"")
        await store.delete(self.prefix + KEY_NAME)
        count = await store.delete_prefix(self.prefix)
        if self._archives:
            count += await self.delete_where(
                lambda key: layout.archive_epoch(key) <= last_epoch, self._archives
            )
        return count

    async def delete_source(self) -> int:
        """And all that was made from it, but for the archives and the key that opens them."""
        return await self.delete_where(lambda key: not key.endswith((KEY_NAME, layout.ENDED)))

    async def delete_where(self, doomed: Callable[[str], bool], prefix: str | None = None) -> int:
        count = 0
        async for found in self.runtime.store.list(prefix or self.prefix):
            if doomed(found.key):
                await self.runtime.store.delete(found.key)
                count += 1
        return count

    @property
    def _archives(self) -> str | None:
        period = self.referral and self.referral.period
        return layout.archives(self.merchant, period, self.job_id) if period else None

    @property
    def _tombstone(self) -> str:
        return layout.tombstone(self.runtime.vault.derive_id("upload", self.prefix))


def read_admission(stored: bytes) -> Admission | None:
    admission: Admission | None = msgspec.json.decode(stored, type=Admission | None)
    return admission


def upload_of(runtime: Runtime, job: Job, number: int | None = None) -> Upload:
    return Upload(runtime, *job.key, number or job.upload, job.referral)


async def open_artifact(
    runtime: Runtime, job: Job, revision: Revision, name: str
) -> tuple[Box, str]:
    upload = upload_of(runtime, job, revision.upload)
    return upload.locate(await upload.open(), revision.number, revision.epoch, name)

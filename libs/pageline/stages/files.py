"""Plaintext files for the parsers, in the service's private scratch folder, within byte caps."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pageline.errors import Reason, RejectError, RetryError
from pageline.jobs.tasks import Task
from pageline.runtime import Runtime
from pageline.stages.objects import EpochObjects
from pageline.storage.scratch import file_statuses, work_folder
from pageline.storage.store import disk_faults_as_outages

_LINGER_SECONDS = 15
_ROOM_SECONDS = 0.05
_PATIENCE_SECONDS = 300


class ScratchSpace:
    def __init__(self, runtime: Runtime) -> None:
        self._scratch = runtime.scratch
        self._settings = runtime.settings
        self._reserved: Counter[str] = Counter()

    @asynccontextmanager
    async def folder(self, task: Task, expected_bytes: int) -> AsyncIterator[Path]:
        with ExitStack() as held:
            folder = await self.reserve(task, expected_bytes, held)
            yield folder
            self._check_job(sum(file.st_size for file in file_statuses(folder)))

    async def reserve(self, task: Task, size: int, held: ExitStack) -> Path:
        """A folder that lasts as long as `held`. Waits while the merchant is at its cap."""
        self._check_job(size)
        merchant, cap = task.merchant, self._settings.merchant_scratch_bytes
        for _ in range(int(_PATIENCE_SECONDS / _ROOM_SECONDS)):
            if not self._reserved[merchant] or self._reserved[merchant] + size <= cap:
                break
            await asyncio.sleep(_ROOM_SECONDS)
        else:
            raise RetryError(Reason.TIMED_OUT, "the merchant's temporary space stayed full")
        self._reserved[merchant] += size
        held.callback(self._release, merchant, size)
        with disk_faults_as_outages():
            return held.enter_context(work_folder(self._scratch))

    def _release(self, merchant: str, size: int) -> None:
        self._reserved -= Counter({merchant: size})

    def _check_job(self, size: int) -> None:
        if size > self._settings.job_scratch_bytes:
            raise RejectError(Reason.TOO_LARGE, "it needs more temporary space than a job may have")


@dataclass
class _Copy:
    path: Path | None = None
    users: int = 0
    held: ExitStack = field(default_factory=ExitStack)
    downloading: asyncio.Lock = field(default_factory=asyncio.Lock)
    removal: asyncio.TimerHandle | None = None


class SourceCopies:
    """Keeps a source between the tasks for its pages, so that a long one is fetched once."""

    def __init__(self, space: ScratchSpace) -> None:
        self._space = space
        self._copies: dict[tuple[str, int], _Copy] = {}

    @asynccontextmanager
    async def borrow(self, task: Task, objects: EpochObjects) -> AsyncIterator[Path]:
        key = task.job_id, task.epoch
        copy = self._copies.setdefault(key, _Copy())
        copy.users += 1
        if copy.removal:
            copy.removal.cancel()
        try:
            async with copy.downloading:
                if copy.path is None:
                    copy.held.close()
                    path = await self._space.reserve(task, task.source_bytes, copy.held) / "source"
                    await objects.download_source(path)
                    copy.path = path
            yield copy.path
        finally:
            copy.users -= 1
            if not copy.users and copy.path and task.last_page < (task.page_count or 0):
                later = asyncio.get_running_loop().call_later
                copy.removal = later(_LINGER_SECONDS, self._remove, key)
            elif not copy.users:
                self._remove(key)

    def _remove(self, key: tuple[str, int]) -> None:
        self._copies.pop(key).held.close()

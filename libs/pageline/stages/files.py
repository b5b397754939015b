"""Plaintext files for the parsers, in the service's private scratch folder."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from pageline.jobs.tasks import Task
from pageline.stages.objects import EpochObjects
from pageline.storage.store import disk_faults_as_outages

_LINGER_SECONDS = 15


@contextmanager
def task_folder(scratch: Path) -> Iterator[Path]:
    with disk_faults_as_outages():
        folder = TemporaryDirectory(dir=scratch)
    with folder as name:
        yield Path(name)


@dataclass
class _Copy:
    path: Path
    complete: bool = False
    users: int = 0
    downloading: asyncio.Lock = field(default_factory=asyncio.Lock)
    removal: asyncio.TimerHandle | None = None


class SourceCopies:
    """Keeps a source between the tasks for its pages, so that a long one is fetched once."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._copies: dict[tuple[str, int], _Copy] = {}

    @asynccontextmanager
    async def borrow(self, task: Task, objects: EpochObjects) -> AsyncIterator[Path]:
        key = task.job_id, task.epoch
        copy = self._copies.setdefault(key, _Copy(self._scratch / secrets.token_hex(16)))
        copy.users += 1
        if copy.removal:
            copy.removal.cancel()
        try:
            async with copy.downloading:
                if not copy.complete:
                    await objects.download_source(copy.path)
                    copy.complete = True
            yield copy.path
        finally:
            copy.users -= 1
            if not copy.users:
                more_to_come = copy.complete and task.last_page < (task.page_count or 0)
                copy.removal = asyncio.get_running_loop().call_later(
                    _LINGER_SECONDS if more_to_come else 0, self._remove, key
                )

    def _remove(self, key: tuple[str, int]) -> None:
        self._copies.pop(key).path.unlink(missing_ok=True)

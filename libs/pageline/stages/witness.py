"""Tell the pipeline since when this process may hold temporary files.

The report is durable before a watched task makes a file, so it stands if the process is killed.
It is lifted only by whoever has looked in the folder afterwards.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Self

from pageline.errors import OutageError
from pageline.jobs.model import now
from pageline.jobs.scratch import ScratchReport
from pageline.outages import outlast
from pageline.runtime import Runtime
from pageline.storage.scratch import file_statuses, holder_of

REPORT_SECONDS = 0.5


class ScratchWitness:
    def __init__(self, runtime: Runtime, service: str) -> None:
        self._runtime = runtime
        self._report = partial(ScratchReport, holder_of(runtime.folder), service)
        self._tasks: list[datetime] = []
        self._standing = asyncio.Event()
        self._sending = asyncio.Lock()

    async def __aenter__(self) -> Self:
        # The folder was emptied at start-up, of whatever its last process left.
        await outlast(partial(self._runtime.sender.send, [self._report(now())]))
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._standing.is_set():
            with suppress(OutageError, TimeoutError):
                await asyncio.wait_for(self._send(), 2)

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        self._tasks.append(began := now())
        try:
            if not self._standing.is_set():
                await self._send()
            yield
        finally:
            self._tasks.remove(began)

    async def report(self) -> None:
        while await self._standing.wait():
            await asyncio.sleep(REPORT_SECONDS)
            with suppress(OutageError):
                await self._send()

    async def _send(self) -> None:
        async with self._sending:
            files = file_statuses(self._runtime.scratch)
            made = (datetime.fromtimestamp(file.st_mtime, UTC) for file in files)
            since = min((*self._tasks, *made), default=None)
            if since is None:
                self._standing.clear()
            try:
                await self._runtime.sender.send([self._report(now(), since)])
            except OutageError:
                if since is None:
                    self._standing.set()
                raise
            if since:
                self._standing.set()

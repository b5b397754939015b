"""The steps of reading a document, run in a worker pool. Services and `convert` share them."""

import asyncio
from pathlib import Path
from typing import Literal, Self

from pageline.documents.model import Page, Raster, Recipe
from pageline.settings import Settings
from pageline.workers import steps
from pageline.workers.pool import WorkerPool

WARM_UPS = {
    "prepare": steps.warm_prepare,
    "recognize": steps.warm_recognize,
    "publish": steps.warm_publish,
}
PAGES_PER_TIMEOUT = 100


class DocumentWorkers:
    """Each method raises a JobError or an OutageError, as `WorkerPool.call` does."""

    def __init__(
        self,
        settings: Settings,
        scratch: Path,
        *,
        size: int,
        niceness: int = 0,
        warm: Literal["prepare", "recognize", "publish"] | None = None,
    ) -> None:
        self._limits = settings.limits
        self._timeout = settings.worker_timeout_seconds
        self._pool = WorkerPool(
            size,
            timeout=self._timeout,
            memory_bytes=settings.worker_memory_bytes,
            scratch=scratch,
            niceness=niceness,
            variables={"PAGELINE_MODEL_DIR": str(settings.model_dir or "")},
            warm_up=WARM_UPS[warm] if warm else None,
        )

    async def __aenter__(self) -> Self:
        await self._pool.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.__aexit__()

    async def measure_pages(self, source: Path) -> list[float]:
        return await self._pool.call(steps.measure_pages, source, self._limits)

    async def prepare_page(self, source: Path, number: int, recipe: Recipe) -> Page | Raster:
        return await self._pool.call(steps.prepare_page, source, number, recipe, self._limits)

    async def recognize_page(self, raster: Raster, recipe: Recipe) -> Page:
        return await self._pool.call(steps.recognize_page, raster, recipe)

    async def write_artifacts(self, source: Path, pages_file: Path, folder: Path) -> None:
        pages = await asyncio.to_thread(_count_lines, pages_file)
        seconds = self._timeout * (1 + pages / PAGES_PER_TIMEOUT)
        await self._pool.call_within(seconds, steps.write_artifacts, source, pages_file, folder)


def _count_lines(file: Path) -> int:
    with file.open("rb") as lines:
        return sum(1 for _ in lines)

"""The steps of reading a document, run in a worker pool. Services and `convert` share them."""

import asyncio
from copy import copy
from functools import partial
from pathlib import Path
from typing import Literal, Self

from pageline.documents.model import Page, Raster, Recipe
from pageline.documents.reports.model import Rendered, Subject
from pageline.jobs.model import Lane
from pageline.jobs.tasks import Task
from pageline.settings import Settings
from pageline.workers import steps
from pageline.workers.pool import Call, Claim, WorkerPool

WARM_UPS = {
    "prepare": steps.warm_prepare,
    "recognize": steps.warm_recognize,
    "publish": steps.warm_publish,
}
PAGES_PER_TIMEOUT = 100
_BYTES_PER_MEGAPIXEL = 12 * 1024 * 1024


def lane_pool(
    settings: Settings,
    scratch: Path,
    size: int,
    warm_up: Call | None,
    recycle_bytes: int | None = None,
) -> WorkerPool:
    return WorkerPool(
        size,
        timeout=settings.worker_timeout_seconds,
        memory_bytes=settings.worker_memory_bytes,
        scratch=scratch,
        file_bytes=settings.job_scratch_bytes,
        reserved=settings.reserved_workers,
        budget_bytes=settings.memory_budget_bytes,
        variables={"PAGELINE_MODEL_DIR": str(settings.model_dir or "")},
        warm_up=warm_up,
        recycle_bytes=recycle_bytes,
    )


def claim_for(task: Task) -> Claim:
    return Claim(task.lane is Lane.INTERACTIVE, task.megapixels * _BYTES_PER_MEGAPIXEL)


class DocumentWorkers:
    """Each method raises a JobError or an OutageError, as `WorkerPool.call` does."""

    def __init__(
        self,
        settings: Settings,
        scratch: Path,
        *,
        size: int,
        warm: Literal["prepare", "recognize", "publish"] | None = None,
    ) -> None:
        self._limits = settings.limits
        self._timeout = settings.worker_timeout_seconds
        # Layout never gives its memory back.
        recycle_bytes = settings.renderer_recycle_bytes if warm == "publish" else None
        warm_up = WARM_UPS[warm] if warm else None
        self._pool = lane_pool(settings, scratch, size, warm_up, recycle_bytes)
        self._claim = Claim()

    async def __aenter__(self) -> Self:
        await self._pool.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.__aexit__()

    def doing(self, task: Task) -> Self:
        """The same workers, with this task's lane and size."""
        view = copy(self)
        view._claim = claim_for(task)
        return view

    async def measure_pages(self, source: Path) -> list[float]:
        return await self._pool.run(partial(steps.measure_pages, source, self._limits), self._claim)

    async def prepare_page(self, source: Path, number: int) -> Page | Raster:
        call = partial(steps.prepare_page, source, number, self._limits)
        return await self._pool.run(call, self._claim)

    async def recognize_page(self, raster: Raster, recipe: Recipe) -> Page:
        return await self._pool.run(partial(steps.recognize_page, raster, recipe), self._claim)

    async def write_artifacts(self, source: Path, pages_file: Path, folder: Path) -> None:
        pages = await asyncio.to_thread(_count_lines, pages_file)
        call = partial(steps.write_artifacts, source, pages_file, folder)
        await self._pool.run(call, self._claim, self._timeout * (1 + pages / PAGES_PER_TIMEOUT))

    async def render_record(
        self, record: bytes, subject: Subject, brand: Path | None
    ) -> tuple[Rendered, int]:
        return await self._pool.run(
            partial(steps.render_record, record, subject, brand), self._claim
        )

    async def render_cover(
        self, searchable_pdf: Path, subject: Subject, brand: Path | None, target: Path
    ) -> int:
        call = partial(steps.render_cover, searchable_pdf, subject, brand, target)
        return await self._pool.run(call, self._claim)

    async def count_pages(self, pdf: bytes) -> int:
        return await self._pool.run(partial(steps.count_pages, pdf), self._claim)


def _count_lines(file: Path) -> int:
    with file.open("rb") as lines:
        return sum(1 for _ in lines)

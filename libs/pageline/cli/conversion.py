"""The pipeline of `pageline convert`: the services' steps, over files in a private folder."""

import asyncio
import shutil
import signal
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import click
import msgspec
from rich.progress import Progress

from pageline.cli.outputs import output_path, progress_bar, status_path, write_status
from pageline.documents.artifacts import MEDIA_TYPES, read_pages
from pageline.documents.model import Page, Raster, Recipe
from pageline.documents.sniff import HEAD_BYTES, media_type
from pageline.documents.validation import validate_pages
from pageline.errors import JobError, Reason, RejectError
from pageline.settings import Settings
from pageline.storage.store import CHUNK_BYTES
from pageline.workers.documents import DocumentWorkers

PAGES_AHEAD_PER_WORKER = 8


async def convert_files(
    sources: Sequence[Path], out: Path, recipe: Recipe, settings: Settings
) -> int:
    """Return how many ended ready. SIGTERM and SIGHUP cancel the run, as Ctrl-C does."""
    if task := asyncio.current_task():
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with tempfile.TemporaryDirectory(prefix="pageline-") as scratch, progress_bar() as progress:
        # Nobody else is waiting for these workers.
        settings = settings.model_copy(update={"reserved_workers": 0})
        async with DocumentWorkers(settings, Path(scratch), size=settings.workers) as workers:
            conversion = Conversion(workers, recipe, settings, Path(scratch), out, progress)
            return await conversion.run(sources)


class Conversion:
    """Keeps every worker busy, with a bounded number of files open and of pages in memory."""

    def __init__(
        self,
        workers: DocumentWorkers,
        recipe: Recipe,
        settings: Settings,
        scratch: Path,
        out: Path,
        progress: Progress,
    ) -> None:
        self._workers = workers
        self._recipe = recipe
        self._settings = settings
        self._scratch = scratch
        self._out = out
        self._progress = progress
        self._bar = progress.add_task("Files")
        self._breadth = settings.workers + 1
        self._rasters = asyncio.Semaphore(self._breadth)
        self._window = PAGES_AHEAD_PER_WORKER * settings.workers
        # A long file fills the workers alone, and two at once would make them reopen each in turn.
        self._long_file = asyncio.Lock()

    async def run(self, sources: Sequence[Path]) -> int:
        self._progress.update(self._bar, total=len(sources))
        waiting = iter(sources)
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._drain(waiting)) for _ in range(self._breadth)]
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return sum(task.result() for task in tasks)

    async def _drain(self, waiting: Iterator[Path]) -> int:
        ready = 0
        for source in waiting:
            try:
                with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
                    page_count = await self._convert(source, Path(folder))
            except JobError as error:
                state = "rejected" if isinstance(error, RejectError) else "failed"
                status = {"state": state, "reason": error.reason, "detail": error.detail or None}
                self._progress.console.out(
                    f"{click.format_filename(source)}: {state}, {error}", highlight=False
                )
                write_status(self._out, source, status)
            else:
                ready += 1
                result = {"page_count": page_count, "recipe": self._recipe.version}
                write_status(self._out, source, {"state": "ready", "reason": None, **result})
            self._progress.advance(self._bar)
        return ready

    async def _convert(self, source: Path, folder: Path) -> int:
        copy, pages_file = folder / "source", folder / "pages"
        await asyncio.to_thread(_admit, source, copy, self._settings.max_upload_bytes)
        page_count = len(await self._workers.measure_pages(copy))
        async with self._long_file if page_count > self._window else nullcontext():
            await self._read_pages(copy, page_count, pages_file)
        await asyncio.to_thread(validate_pages, read_pages(pages_file), page_count)
        await self._workers.write_artifacts(copy, pages_file, folder)
        # An earlier run's "ready" must not vouch for artifacts that are half replaced.
        status_path(self._out, source).unlink(missing_ok=True)
        for artifact in MEDIA_TYPES:
            target = output_path(self._out, source, artifact)
            await asyncio.to_thread(shutil.copyfile, folder / artifact, target)
        return page_count

    async def _read_pages(self, source: Path, page_count: int, pages_file: Path) -> None:
        ahead: deque[asyncio.Task[Page]] = deque()
        bar = self._progress.add_task("  pages", total=page_count, visible=page_count > 1)
        try:
            with pages_file.open("wb") as file:
                for written in range(page_count):
                    while len(ahead) < min(self._window, page_count - written):
                        number = written + len(ahead) + 1
                        ahead.append(asyncio.create_task(self._read_page(source, number)))
                    file.write(msgspec.json.encode(await ahead.popleft()) + b"\n")
                    self._progress.advance(bar)
        finally:
            self._progress.remove_task(bar)
            for task in ahead:
                task.cancel()
            await asyncio.gather(*ahead, return_exceptions=True)

    async def _read_page(self, source: Path, number: int) -> Page:
        async with self._rasters:
            page = await self._workers.prepare_page(source, number)
            if isinstance(page, Raster):
                return await self._workers.recognize_page(page, self._recipe)
            return page


def _admit(source: Path, copy: Path, max_bytes: int) -> None:
    """Check a file as intake does. The copy cannot change while its pages are being read."""
    too_large = RejectError(Reason.TOO_LARGE, f"the limit is {max_bytes} bytes")
    if source.stat().st_size > max_bytes:
        raise too_large
    with source.open("rb") as reader, copy.open("wb") as writer:
        chunk = reader.read(HEAD_BYTES)
        media_type(chunk)
        while chunk:
            writer.write(chunk)
            if writer.tell() > max_bytes:
                raise too_large
            chunk = reader.read(CHUNK_BYTES)

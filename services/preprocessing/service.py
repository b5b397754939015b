"""For each page of a range: take its typed text, make a raster to recognise, or call it blank."""

import math
from functools import partial

from msgspec.structs import replace

from pageline.documents.model import Raster
from pageline.jobs.facts import Prepared
from pageline.jobs.model import Stage
from pageline.jobs.tasks import Task
from pageline.runtime import Runtime
from pageline.stages.files import ScratchSpace, SourceCopies
from pageline.stages.handling import Done, pass_on, serve_stage
from pageline.stages.objects import EpochObjects
from pageline.workers.documents import DocumentWorkers


async def run(runtime: Runtime) -> None:
    size = runtime.settings.workers
    copies = SourceCopies(ScratchSpace(runtime))
    async with DocumentWorkers(
        runtime.settings, runtime.scratch, size=size, warm="prepare"
    ) as pool:
        await serve_stage(runtime, Stage.PREPROCESSING, partial(prepare, pool, copies), size)


async def prepare(
    workers: DocumentWorkers, copies: SourceCopies, task: Task, objects: EpochObjects
) -> Done:
    finished, forwarded = [], []
    async with copies.borrow(task, objects) as source:
        page_count, sizes = task.page_count, None
        if page_count is None:
            measured = await workers.doing(task).measure_pages(source)
            sizes = bytes(min(255, math.ceil(size)) for size in measured)
            page_count = len(sizes)
            task = replace(task, megapixels=max(sizes[: task.last_page], default=0))
        workers = workers.doing(task)
        for number in range(task.first_page, min(task.last_page, page_count) + 1):
            # In this order, because OCR stores the page and then deletes the raster.
            if await objects.has_raster(number):
                forwarded.append(number)
            elif await objects.has_page(number):
                finished.append(number)
            elif isinstance(page := await workers.prepare_page(source, number), Raster):
                await objects.put_raster(page)
                forwarded.append(number)
            else:
                await objects.put_page(page)
                finished.append(number)
    return Done(
        Prepared(task.first_page, tuple(finished), tuple(forwarded), sizes),
        [
            pass_on(task, Stage.OCR, page_count=page_count, first_page=number, last_page=number)
            for number in forwarded
        ],
    )

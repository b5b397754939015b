"""One page raster to words with boxes and confidence."""

from functools import partial

from pageline.jobs.facts import Recognized
from pageline.jobs.model import Stage
from pageline.jobs.tasks import Task
from pageline.runtime import Runtime
from pageline.stages.handling import Done, serve_stage
from pageline.stages.objects import EpochObjects
from pageline.workers.documents import DocumentWorkers


async def run(runtime: Runtime) -> None:
    size = runtime.settings.workers
    async with DocumentWorkers(
        runtime.settings, runtime.scratch, size=size, warm="recognize"
    ) as pool:
        await serve_stage(runtime, Stage.OCR, partial(recognize, pool), size)


async def recognize(workers: DocumentWorkers, task: Task, objects: EpochObjects) -> Done:
    number = task.first_page
    if not await objects.has_page(number):
        raster = await objects.raster(number)
        await objects.put_page(await workers.doing(task).recognize_page(raster, task.recipe))
    await objects.delete_raster(number)
    return Done(Recognized(number))

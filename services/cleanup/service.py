"""Close an ended epoch: stop its late tasks, and delete its temporary objects."""

from pageline.jobs.facts import Cleaned
from pageline.jobs.model import Stage
from pageline.jobs.tasks import Task
from pageline.runtime import Runtime
from pageline.stages.handling import Done, serve_stage
from pageline.stages.objects import EpochObjects


async def run(runtime: Runtime) -> None:
    await serve_stage(runtime, Stage.CLEANUP, clean_up)


async def clean_up(task: Task, objects: EpochObjects) -> Done:
    await objects.end(keep_pages=task.keep_pages)
    return Done(Cleaned())

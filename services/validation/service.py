"""Apply the output rules to a whole job."""

import asyncio
from functools import partial

from pageline.documents.artifacts import read_pages
from pageline.documents.validation import validate_pages
from pageline.errors import Reason, ReviewError
from pageline.jobs.facts import Validated
from pageline.jobs.model import Stage
from pageline.jobs.tasks import Task
from pageline.runtime import Runtime
from pageline.stages.files import task_folder
from pageline.stages.handling import Done, pass_on, serve_stage
from pageline.stages.objects import EpochObjects
from pageline.storage import layout


async def run(runtime: Runtime) -> None:
    await serve_stage(runtime, Stage.VALIDATION, partial(validate, runtime))


async def validate(runtime: Runtime, task: Task, objects: EpochObjects) -> Done:
    if (await objects.box.digest(layout.SOURCE)).sha256 != task.source_sha256:
        raise ReviewError(Reason.OBJECT_DAMAGED)
    with task_folder(runtime.scratch) as folder:
        await objects.download_pages(folder / "pages")
        await asyncio.to_thread(validate_pages, read_pages(folder / "pages"), task.page_count or 0)
    return Done(Validated(), [pass_on(task, Stage.PUBLISHER)])

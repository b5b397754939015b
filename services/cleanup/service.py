"""Delete what the ledger has decided to: an ended epoch's temporary objects, a source, or all."""

from dataclasses import replace
from functools import partial

from pageline.jobs.facts import Cleaned
from pageline.jobs.model import Erase, Stage
from pageline.jobs.tasks import Task
from pageline.runtime import Runtime
from pageline.stages.handling import Done, serve_tasks, upload_for
from pageline.stages.objects import EpochObjects
from pageline.storage.store import MissingObjectError


async def run(runtime: Runtime) -> None:
    await serve_tasks(runtime, Stage.CLEANUP, partial(clean_up, runtime))


async def clean_up(runtime: Runtime, task: Task) -> Done:
    upload = upload_for(runtime, task)
    so_far = [replace(upload, number=number) for number in range(1, task.upload + 1)]
    if task.erase is Erase.EVERYTHING:
        return Done(Cleaned(sum([await one.delete(task.epoch) for one in so_far])))
    try:
        objects = EpochObjects(upload, await upload.open(), task)
        count = await objects.end(keep_pages=task.keep_pages)
    except MissingObjectError:
        count = await upload.delete_where(lambda _: True) if await upload.is_deleted() else 0
        return Done(Cleaned(count))
    if await upload.is_deleted():  # since it was opened
        count += await upload.delete(task.epoch)
    elif task.erase is Erase.SOURCE:
        count += sum([await one.delete_source() for one in so_far])
    return Done(Cleaned(count))

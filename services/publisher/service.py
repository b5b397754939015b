"""Write the text, words and searchable PDF once, then state that they are stored."""

import asyncio
from functools import partial
from pathlib import Path

from pageline.documents.artifacts import MEDIA_TYPES
from pageline.jobs.facts import Stored
from pageline.jobs.model import Artifact, Stage
from pageline.jobs.tasks import Task
from pageline.runtime import Runtime
from pageline.stages.files import task_folder
from pageline.stages.handling import Done, serve_stage
from pageline.stages.objects import EpochObjects
from pageline.storage import layout
from pageline.workers.documents import DocumentWorkers


async def run(runtime: Runtime) -> None:
    size = runtime.settings.workers
    async with DocumentWorkers(
        runtime.settings, runtime.scratch, size=size, warm="publish"
    ) as pool:
        await serve_stage(runtime, Stage.PUBLISHER, partial(publish, pool, runtime.scratch), size)


async def publish(
    workers: DocumentWorkers, scratch: Path, task: Task, objects: EpochObjects
) -> Done:
    places = {name: layout.artifact(task.epoch, name) for name in MEDIA_TYPES}
    if not all(await asyncio.gather(*map(objects.box.exists, places.values()))):
        with task_folder(scratch) as folder:
            source, pages = folder / "source", folder / "pages"
            await objects.download_source(source)
            await objects.download_pages(pages)
            await workers.doing(task).write_artifacts(source, pages, folder)
            for name, place in places.items():
                with (folder / name).open("rb") as artifact:
                    await objects.box.put(place, artifact)
    # Read back, so that the checksums are those of the first write, whoever made it.
    digests = await asyncio.gather(*map(objects.box.digest, places.values()))
    return Done(
        Stored(
            tuple(
                Artifact(name, MEDIA_TYPES[name], digest.sha256, digest.size)
                for name, digest in zip(places, digests, strict=True)
            )
        )
    )

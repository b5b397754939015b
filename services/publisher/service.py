"""Write the text, words, searchable PDF and report once, then state that they are stored."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

from pageline.documents.artifacts import MEDIA_TYPES
from pageline.documents.reports.model import Subject
from pageline.jobs.facts import Stored
from pageline.jobs.model import REPORT, Artifact, Stage, now
from pageline.jobs.tasks import Task
from pageline.runtime import Runtime
from pageline.services.publisher.brands import brand_file
from pageline.stages.files import ScratchSpace
from pageline.stages.handling import Done, serve_stage
from pageline.stages.objects import EpochObjects
from pageline.workers.documents import DocumentWorkers

_TYPES = MEDIA_TYPES | {REPORT: "application/pdf"}


async def run(runtime: Runtime) -> None:
    settings, size = runtime.settings, runtime.settings.workers
    space = ScratchSpace(runtime)
    async with DocumentWorkers(settings, runtime.scratch, size=size, warm="publish") as pool:

        async def publish(task: Task, objects: EpochObjects) -> Done:
            return Done(
                await Publication(runtime, space, pool.doing(task), task, objects).publish()
            )

        await serve_stage(runtime, Stage.PUBLISHER, publish, size)


@dataclass
class Publication:
    runtime: Runtime
    space: ScratchSpace
    workers: DocumentWorkers
    task: Task
    objects: EpochObjects
    page_count: int | None = None
    render_ms: int = 0
    scratch_bytes: int = 0

    async def publish(self) -> Stored:
        names = await self._names()
        # The last is written last, so a retry that finds it has nothing to render.
        box, last = self.objects.artifact(names[-1])
        if not await box.exists(last) or not await self._has_all(names[:-1]):
            await (self._publish_record if self.task.is_record else self._publish_pages)(names)
        if self.task.is_record and self.page_count is None:
            self.page_count = await self.workers.count_pages(await box.get(last))
        artifacts = await asyncio.gather(*map(self._read_back, names))
        return Stored(tuple(artifacts), self.page_count, self.render_ms, self.scratch_bytes)

    async def _names(self) -> Sequence[str]:
        task, config = self.task, self.runtime.config
        if task.referral is None:
            return [*MEDIA_TYPES, REPORT] if task.brand else [*MEDIA_TYPES]
        merchant = await config.merchant(task.merchant)
        if merchant and merchant.delete_source and not config.is_held(task.merchant, task.job_id):
            return [REPORT]
        return ["text", REPORT] if task.is_record else [*MEDIA_TYPES, REPORT]

    async def _has_all(self, names: Sequence[str]) -> bool:
        return all([await box.exists(name) for box, name in map(self.objects.artifact, names)])

    async def _publish_record(self, names: Sequence[str]) -> None:
        record, brand = await self.objects.source(), await brand_file(self.runtime, self.task)
        rendered, self.render_ms = await self.workers.render_record(
            record, await self._subject(), brand
        )
        for name in names:
            won = await self._put(name, rendered.pdf if name == REPORT else rendered.text)
        self.page_count = rendered.page_count if won else None

    async def _publish_pages(self, names: Sequence[str]) -> None:
        # The source, the searchable PDF, and the report or a draft.
        async with self.space.folder(self.task, 3 * self.task.source_bytes) as folder:
            source, pages = folder / "source", folder / "pages"
            await self.objects.download_source(source)
            await self.objects.download_pages(pages)
            await self.workers.write_artifacts(source, pages, folder)
            if REPORT in names:
                subject, brand = await self._subject(), await brand_file(self.runtime, self.task)
                self.render_ms = await self.workers.render_cover(
                    folder / "pdf", subject, brand, folder / REPORT
                )
            self.scratch_bytes = sum(file.stat().st_size for file in folder.iterdir())
            for name in names:
                with (folder / name).open("rb") as file:
                    await self._put(name, file)

    async def _subject(self) -> Subject:
        task, admission = self.task, await self.objects.admission()
        return Subject(
            merchant=task.merchant,
            job_id=task.job_id,
            revision=task.revision,
            source_sha256=task.source_sha256,
            received_at=admission.fact.at if admission else now(),
            referral_id=task.referral.referral_id if task.referral else None,
            period=task.referral.period if task.referral else None,
            source_pages=task.page_count or 0,
            metadata=admission.metadata if admission else {},
        )

    async def _put(self, name: str, body: bytes | BinaryIO) -> bool:
        box, place = self.objects.artifact(name)
        return await box.put(place, body)

    async def _read_back(self, name: str) -> Artifact:
        """So that the checksum is that of the first write, whoever made it."""
        box, place = self.objects.artifact(name)
        digest = await box.digest(place)
        return Artifact(name, _TYPES[name], digest.sha256, digest.size)

"""How much the pipeline can do right now."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress

from aiokafka.admin import AIOKafkaAdminClient

from pageline.errors import OutageError
from pageline.jobs.model import WORK_STAGES, Stage
from pageline.merchants.model import Mode
from pageline.runtime import Runtime
from pageline.stream.cluster import broker_call
from pageline.stream.groups import workers_of
from pageline.stream.topics import group_id

_LOOK_SECONDS = 4
_JOB_STAGES = [stage for stage in WORK_STAGES if stage is not Stage.CLEANUP]


class Conditions:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._ocr_workers = runtime.settings.workers
        self._available = False

    @property
    def window(self) -> int:
        """The megapixels in flight that keep every OCR worker busy."""
        return self._ocr_workers * self._runtime.settings.megapixels_per_worker

    def mode(self, partition: int) -> Mode:
        """Draining any stage means releasing no more pages, since every job starts the same way."""
        config = self._runtime.config
        a_stage_drains = Mode.DRAINING in map(config.mode, WORK_STAGES)
        own = config.mode(partition)
        return Mode.DRAINING if a_stage_drains and own is Mode.RUNNING else own

    def can_work(self, partition: int) -> bool:
        """False while the store takes no writes, or a stage is paused or has no process."""
        modes = {self.mode(partition), *map(self._runtime.config.mode, _JOB_STAGES)}
        return self._available and Mode.PAUSED not in modes

    async def watch(self, needed: Callable[[], bool]) -> None:
        while True:
            with suppress(OutageError):
                async with self._runtime.cluster.admin() as admin:
                    while True:
                        if needed():
                            await self._look(admin)
                        await asyncio.sleep(_LOOK_SECONDS)
            self._available = False
            await asyncio.sleep(_LOOK_SECONDS)

    async def _look(self, admin: AIOKafkaAdminClient) -> None:
        async with broker_call():
            responses = await admin.describe_consumer_groups(list(map(group_id, WORK_STAGES)))
        workers = {
            group[1]: sum(workers_of(member[1]) for member in group[5])
            for response in responses
            for group in response.groups
        }
        self._ocr_workers = workers[group_id(Stage.OCR)] or self._ocr_workers
        probe = f"system/probes/{secrets.token_hex(8)}"
        await self._runtime.store.create(probe, b"probe")
        await self._runtime.store.delete(probe)
        self._available = all(workers[group_id(s)] for s in _JOB_STAGES)

"""The Faust agent that reads job-state, and the table that keeps its tallies."""

import asyncio
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.types import TP

from pageline.jobs.minutes import MonitorReport, Reading, minute_of
from pageline.jobs.model import Job, now
from pageline.runtime import Runtime
from pageline.services.monitor.driver import MonitorApp
from pageline.services.monitor.tally import Tally
from pageline.stream import topics
from pageline.stream.cluster import broker_call
from pageline.stream.codec import UndecodableError, decode
from pageline.stream.framing import restore

log = logging.getLogger(__name__)


class Counting:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tallies: dict[int, Tally] = {}
        self._as_of: dict[int, float] = {}
        self._error: Exception | None = None
        self.app: Any = MonitorApp(runtime.cluster, runtime.scratch, self._cursors)
        self._table = self.app.Table(
            "tallies",
            key_type=bytes,
            value_type=bytes,
            changelog_topic=self.app.topic(
                topics.TALLIES, key_type=bytes, value_type=bytes, acks=False, allow_empty=True
            ),
        )
        self._table.on_recover(self._take_over)
        self.app.on_partitions_revoked.connect(self._let_go)
        source = self.app.topic(topics.JOB_STATE, value_type=bytes, acks=False)
        self.app.agent(source, name="count")(self._count)

    def _cursors(self) -> Mapping[TP, int]:
        return {TP(topics.JOB_STATE, n): tally.cursor for n, tally in self._tallies.items()}

    async def _let_go(self, *_: object, **__: object) -> None:
        self._tallies = {}

    @contextmanager
    def _fatal_errors(self) -> Iterator[None]:
        """Faust would drop the error and go on. `store` raises it, which ends the service."""
        try:
            yield
        except Exception as error:
            self._error, self._tallies = error, {}

    async def _take_over(self) -> None:
        with self._fatal_errors():
            self._load_tallies()
            self._runtime.announce_ready()

    def _load_tallies(self) -> None:
        assigned = self.app.consumer.assignment()
        rows: dict[int, dict[str, bytes]] = {place.partition: {} for place in assigned}
        for key, value in list(self._table.data.items()):
            partition, _, name = key.decode().partition("/")
            if int(partition) in rows:
                rows[int(partition)][name] = value
            else:
                del self._table.data[key]
        # Faust drops a lost partition's rows, yet would not read them again when it comes back.
        recovered_to = self.app.tables.recovery.active_offsets
        for place in recovered_to.keys() - assigned:
            del recovered_to[place]
        freshness = timedelta(seconds=self._runtime.settings.freshness_seconds)
        self._tallies = {partition: Tally(own, freshness) for partition, own in rows.items()}
        self._as_of = {}

    async def _count(self, stream: Any) -> None:
        async for event in stream.events():
            with self._fatal_errors():
                self._count_record(event.message)

    def _count_record(self, record: Any) -> None:
        tally = self._tallies.get(record.partition)
        if tally is None:
            return
        restore(record)  # Faust fetches past the consumer's own methods.
        try:
            job = decode(record.value, Job)
        except UndecodableError:
            log.warning("record_skipped", extra={"at_offset": record.offset})
            return
        tally.count(job, record.offset, int(record.timestamp // 60))
        self._reached(record.partition, record.timestamp)

    def _reached(self, partition: int, timestamp: float) -> None:
        self._as_of[partition] = max(timestamp, self._as_of.get(partition, 0))

    async def store(self) -> None:
        """Put the changed rows in the table, and wait until its changelog has them."""
        if self._error:
            raise self._error
        sent = []
        for partition, tally in self._tallies.items():
            tally.expire(minute_of(now()))
            for name, value in tally.take_changes():
                key = f"{partition}/{name}".encode()
                # `table[key] = value` works only inside an agent, at one send for each record.
                if value is not None:
                    self._table.data[key] = value
                elif self._table.data.pop(key, None) is None:
                    continue
                sent.append(self._table.send_changelog(partition, key, value))
        await asyncio.gather(*sent)

    async def check_progress(self, reader: AIOKafkaConsumer) -> None:
        """Note the partitions that are read to their end, since a quiet one gives no record."""
        asked_at = now().timestamp()
        places = [TopicPartition(topics.JOB_STATE, partition) for partition in self._tallies]
        async with broker_call():
            for place, end in (await reader.end_offsets(places) if places else {}).items():
                if place.partition in self._tallies and (
                    await self.app.consumer.position(place) >= end
                ):
                    self._reached(place.partition, asked_at)

    def take_report(self) -> MonitorReport:
        current = minute_of(now())
        return MonitorReport(
            tuple(
                Reading(partition, datetime.fromtimestamp(as_of, UTC), tally.take_news(current))
                for partition, tally in self._tallies.items()
                if (as_of := self._as_of.get(partition))
            )
        )

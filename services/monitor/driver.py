"""A Faust app on Pageline's own Kafka clients, with Faust's quirks in one place.

Faust's clients read aborted transactions, and it may commit an offset before the table's changes
are sent. So the clients come from `Cluster`, nothing is committed, and the table says where to
read on.
"""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import faust
from faust.transport.drivers import aiokafka as stock
from faust.types import TP
from mode.threads import WorkerThread

from pageline.stream import topics
from pageline.stream.cluster import Cluster, close

GROUP = topics.group_id("monitor")
# The broker holds each fetch this long, so that a busy pipeline seldom wakes the monitor.
_GATHER = {"fetch_max_wait_ms": 2000, "fetch_min_bytes": 256 * 1024}

# Each part of Faust logs its start and stop under the name of its class's module.
logging.getLogger(__name__).setLevel(logging.WARNING)


class MonitorApp(faust.App):
    def __init__(
        self, cluster: Cluster, folder: Path, cursors: Callable[[], Mapping[TP, int]]
    ) -> None:
        super().__init__(
            GROUP,
            datadir=folder,
            # The table is small, and a copy on disk could be ahead of its changelog.
            store="memory://",
            web_enabled=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            topic_partitions=cluster.settings.partitions,
            key_serializer="raw",
            value_serializer="raw",
        )
        self.cluster = cluster
        self.cursors = cursors
        self.transport = self.producer_transport = _Transport(self.conf.broker, self)


class _Daemon(WorkerThread):
    """A thread that waits for a broker must not keep the process from ending."""

    def start(self) -> None:
        self.daemon = True
        super().start()


class _ConsumerThread(stock.AIOKafkaConsumerThread):
    app: Any
    Worker = _Daemon

    async def on_start(self) -> None:
        self._consumer = await self.app.cluster.consumer(
            GROUP, partition_assignment_strategy=[self.app.assignor], **_GATHER
        )

    async def on_thread_stop(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer:
            await close(consumer)
        await super().on_thread_stop()


class _Consumer(stock.Consumer):
    app: Any

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def perform_seek(self) -> None:
        assigned = self.assignment()
        await self.seek_wait({at: to for at, to in self.app.cursors().items() if at in assigned})

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would complain that nothing is committed."""

    def verify_recovery_event_path(self, now: float, tp: TP) -> None:
        """Faust's check reads a field that aiokafka no longer has, and would crash a recovery."""


class _Producer(stock.Producer):
    app: Any

    async def on_start(self) -> None:
        await super(stock.Producer, self).on_start()
        self._producer = await self.app.cluster.producer()


class _Transport(stock.Transport):
    Consumer = _Consumer
    Producer = _Producer

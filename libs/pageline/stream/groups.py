"""Membership of a consumer group."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from pageline.outages import outlast
from pageline.stream.cluster import Cluster, Record
from pageline.stream.topics import group_id

WATCHDOG_SECONDS = 300

log = logging.getLogger(__name__)


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Hands rebalances to the poll loop, so that its state changes in one place only."""

    def __init__(
        self,
        cluster: Cluster,
        service: str,
        joined: Callable[[], None] = lambda: None,
        workers: int = 1,
    ) -> None:
        self.group = group_id(service)
        self.stable = False
        self._cluster = cluster
        self._joined = joined
        self._failed_polls = 0
        # The ledger reads this from the group, to release enough work for all who are running.
        self._client_id = f"pageline-{service}-workers-{workers}"
        self._assigned: Collection[TopicPartition] | None = None

    async def join(
        self, topics: Sequence[str], revoked: Callable[[], Awaitable[None]] | None = None
    ) -> AIOKafkaConsumer:
        """`revoked` runs before each rebalance, while this member may still commit."""
        self._revoked = revoked
        self._consumer = await outlast(
            partial(self._cluster.consumer, self.group, client_id=self._client_id)
        )
        self._consumer.subscribe(topics, listener=self)
        return self._consumer

    async def poll(self, timeout_ms: int) -> dict[TopicPartition, list[Record]]:
        """Raises TimeoutError, which ends the service, if this consumer never gets back in."""
        try:
            async with asyncio.timeout(WATCHDOG_SECONDS):
                batches = await self._consumer.getmany(timeout_ms=timeout_ms, max_records=1000)
        except KafkaError as error:
            self._failed_polls += 1
            if self._failed_polls > WATCHDOG_SECONDS:
                raise TimeoutError from error
            log.warning("fetch_failed", extra={"error": type(error).__name__})
            if type(error) is KafkaError:
                # An answer that aiokafka does not expect, such as "the coordinator is loading",
                # ends its heartbeats. It then fails every poll until it has joined again.
                self._consumer._coordinator.request_rejoin()
            await asyncio.sleep(1)
            return {}
        self._failed_polls = 0
        return dict(batches)

    def new_assignment(self) -> Collection[TopicPartition] | None:
        """This member's partitions, if a rebalance has ended since the last call."""
        assigned, self._assigned = self._assigned, None
        return assigned

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.stable = False
        if self._revoked:
            await self._revoked()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._assigned, self.stable = set(assigned), True
        log.info("partitions_assigned", extra={"group": self.group, "count": len(assigned)})
        self._joined()


def workers_of(client_id: str) -> int:
    count = client_id.rpartition("-workers-")[2]
    return int(count) if count.isdigit() else 1

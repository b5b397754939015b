"""Sending messages, with every acknowledgement awaited."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from aiokafka import AIOKafkaProducer

from pageline.errors import OutageError
from pageline.observe.tracing import continuing
from pageline.settings import Settings
from pageline.stream.cluster import Cluster, broker_call, close
from pageline.stream.codec import encode
from pageline.stream.framing import frame
from pageline.stream.topics import PUBLIC_OUTPUTS, Message, address


class Wire(NamedTuple):
    """A record as it goes to the broker."""

    topic: str
    partition: int
    key: bytes | None
    value: bytes
    headers: Sequence[tuple[str, bytes]] = ()
    traceparent: str | None = None
    """For a record that belongs to another trace than the code that sends it."""


def to_wire(message: Message, settings: Settings) -> Wire:
    topic, partition, key = address(message, settings)
    return Wire(topic, partition, key.encode(), encode(message))


async def produce(
    producer: AIOKafkaProducer, records: Sequence[Wire], schema_ids: Mapping[str, int]
) -> list[int]:
    """Send the records and return their offsets. Raises if the broker refused any of them.

    aiokafka commits a transaction even when a send in it failed, so no future goes unread.
    """
    pending = []
    for topic, partition, key, value, headers, traceparent in records:
        if schema_id := schema_ids.get(topic):
            value, named = frame(value, schema_id)
            headers = [*headers, named]
        with continuing(traceparent):
            pending.append(await producer.send(topic, value, key, partition, headers=list(headers)))
    return [sent.offset for sent in await asyncio.gather(*map(asyncio.shield, pending))]


class Sender:
    """An at-least-once producer that one process shares."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer: AIOKafkaProducer | None = None
        self._starting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._producer:
            await close(self._producer)

    async def send(self, messages: Sequence[Message]) -> None:
        await self.send_wire([to_wire(message, self._cluster.settings) for message in messages])

    async def send_wire(self, records: Sequence[Wire]) -> None:
        """Returns once all are durable. After OutageError, any of them may have been written."""
        if not records:
            return
        public = {one.topic: kind for one in records if (kind := PUBLIC_OUTPUTS.get(one.topic))}
        schema_ids = await self._cluster.registry.ids(public)
        async with broker_call(), self._starting:
            producer = self._producer = self._producer or await self._cluster.producer()
        try:
            async with broker_call():
                await produce(producer, records, schema_ids)
        except OutageError:
            # After a send expires, an idempotent producer can stay out of sequence for good.
            if self._producer is producer:
                self._producer = None
                await close(producer)
            raise

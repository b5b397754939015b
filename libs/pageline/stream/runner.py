"""The stage runner: polling, the in-flight window, outages, rebalances and commits, written once.

A record counts as finished only after its handler has returned and the broker has acknowledged
every message that it returned. Offsets are committed only up to the lowest unfinished record. So
whatever is killed, each record is handled at least once.
"""

import asyncio
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Protocol

from aiokafka import TopicPartition

from pageline.errors import OutageError
from pageline.observe.tracing import processing
from pageline.outages import outlast
from pageline.stream.cluster import Cluster, Record, broker_call, close
from pageline.stream.groups import Membership
from pageline.stream.offsets import PartitionWork
from pageline.stream.sender import Sender
from pageline.stream.topics import Message

DRAIN_SECONDS = 18
MAX_CRASHES = 3
_COMMIT_SECONDS = 2
_READ_AHEAD = 500
_LOOK_AHEAD = 64


class Handler(Protocol):
    async def handle(self, record: Record) -> Sequence[Message]:
        """Make the record's results durable, and return what to send.

        May be called again for the same record. OutageError means wait and call again; any other
        error ends the service.
        """

    def paused(self) -> bool:
        """While true, no record is started. Those under way finish."""

    async def give_up(self, record: Record) -> Sequence[Message]:
        """Return what to send for a record that keeps taking the whole service down."""


class StageRunner:
    def __init__(
        self, cluster: Cluster, sender: Sender, windows: Mapping[str, int], handler: Handler
    ) -> None:
        """`windows` gives each topic to read, and how many of its records may run at a time."""
        self._cluster = cluster
        self._sender = sender
        self._windows = windows
        self._handler = handler
        self._partitions: dict[TopicPartition, PartitionWork] = {}
        self._running: dict[asyncio.Task[None], tuple[str, bytes]] = {}
        self._alone = False
        self._may_start = False
        self._committing = asyncio.Lock()

    async def run(self, member: Membership, stop: asyncio.Event) -> None:
        """Work until `stop` is set, then finish what has begun."""
        self._member, self._stop = member, stop
        self._consumer = await member.join(list(self._windows), self._revoked)
        try:
            async with asyncio.TaskGroup() as self._tasks:
                loops = [self._tasks.create_task(loop) for loop in (self._poll(), self._commits())]
                await stop.wait()
                if self._running:
                    await asyncio.wait(self._running, timeout=DRAIN_SECONDS)
                for task in (*loops, *self._running):
                    task.cancel()
            await self._revoked()
        finally:
            await close(self._consumer)

    async def _poll(self) -> None:
        while True:
            # Records end the wait by themselves. The end of a pause does not.
            held = any(work.waiting for work in self._partitions.values())
            batches = await self._member.poll(timeout_ms=500 if held else 3000)
            if (assigned := self._member.new_assignment()) is not None:
                await outlast(partial(self._take_over, assigned))
                self._may_start = self._member.stable
            for place, records in batches.items():
                if work := self._partitions.get(place):
                    work.add(records)
            self._start_what_fits()

    async def _take_over(self, assigned: Collection[TopicPartition]) -> None:
        """Work on a partition that stays here goes on, so a rebalance never repeats long OCR."""
        kept = {place: work for place, work in self._partitions.items() if place in assigned}
        if gained := [place for place in assigned if place not in kept]:
            cluster, group = self._cluster, self._member.group
            async with cluster.admin() as admin, cluster.reader() as reader, broker_call():
                commits = await admin.list_consumer_group_offsets(group, partitions=gained)
                ends = await reader.end_offsets(gained)
            for place in gained:
                offset, note = commits[place]
                suspects = 2 * self._windows[place.topic]
                kept[place] = PartitionWork(max(offset, 0), note or "", ends[place], suspects)
        self._partitions = kept

    async def _revoked(self) -> None:
        self._may_start = False
        with suppress(OutageError):
            await self._commit(self._partitions, leaving=True)

    def _start_what_fits(self) -> None:
        if not self._may_start or self._stop.is_set():
            return
        while not self._alone and (found := self._next_record()):
            place, record = found
            work = self._partitions[place]
            self._alone = work.next_is_suspect
            work.take(record)
            task = self._tasks.create_task(self._run_record(place, work, record, self._alone))
            self._running[task] = _share(record)
            task.add_done_callback(self._ended)
        for place in self._consumer.assignment() & self._partitions.keys():
            full = len(self._partitions[place].waiting) >= _READ_AHEAD
            (self._consumer.pause if full else self._consumer.resume)(place)

    def _next_record(self) -> tuple[TopicPartition, Record] | None:
        """The oldest record of the merchant with the least running. None if nothing may start."""
        if self._handler.paused():
            return None
        for place, work in self._partitions.items():
            if work.next_is_suspect:
                return None if self._running else (place, work.waiting[0])
        busy = Counter(topic for topic, _ in self._running.values())
        shares = Counter(self._running.values())
        firsts = [
            (place, min(islice(work.waiting, _LOOK_AHEAD), key=lambda one: shares[_share(one)]))
            for place, work in self._partitions.items()
            if work.waiting and busy[place.topic] < self._windows[place.topic]
        ]
        return min(firsts, key=lambda one: (shares[_share(one[1])], one[1].timestamp), default=None)

    def _ended(self, task: asyncio.Task[None]) -> None:
        del self._running[task]
        self._alone = False
        if task.cancelled() or task.exception():
            self._may_start = False
        self._start_what_fits()

    async def _run_record(
        self, place: TopicPartition, work: PartitionWork, record: Record, alone: bool
    ) -> None:
        crashes = work.begin_alone(record) if alone else 0
        if alone or not work.marked_busy:
            # The note must be there before the record can take this process down.
            with suppress(OutageError):
                await self._commit({place: work})
        act = self._handler.give_up if crashes >= MAX_CRASHES else self._handler.handle
        with processing(record):
            messages = await outlast(partial(act, record))
            await outlast(partial(self._sender.send, messages))
        work.finish(record)

    async def _commits(self) -> None:
        while True:
            await asyncio.sleep(_COMMIT_SECONDS)
            moved = {
                place: work
                for place, work in self._partitions.items()
                if work.to_commit()[0] != work.committed[0]
            }
            if moved and self._may_start:
                with suppress(OutageError):  # the next commit covers this one
                    await self._commit(moved)

    async def _commit(
        self, partitions: Mapping[TopicPartition, PartitionWork], *, leaving: bool = False
    ) -> None:
        async with broker_call(5), self._committing:
            offsets = {
                place: commit
                for place, work in partitions.items()
                if (commit := work.to_commit(leaving=leaving)) != work.committed
            }
            if offsets:
                await self._consumer.commit(offsets)
            for place, commit in offsets.items():
                partitions[place].committed = commit


def _share(record: Record) -> tuple[str, bytes]:
    """The topic, and the merchant that the key begins with."""
    return record.topic, (record.key or b"").partition(b"/")[0]

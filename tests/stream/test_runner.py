"""The runner on a real broker, with handlers that the tests steer."""

import asyncio
import uuid
from contextlib import asynccontextmanager

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import NewTopic
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.errors import CoordinatorLoadInProgressError
from aiokafka.protocol.group import HeartbeatRequest

from pageline.errors import OutageError
from pageline.settings import Settings
from pageline.stream.cluster import Cluster
from pageline.stream.groups import Membership
from pageline.stream.runner import MAX_CRASHES, StageRunner
from pageline.stream.sender import Sender, Wire
from pageline.stream.topics import group_id
from tests.broker import running_broker


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with running_broker(tmp_path_factory.mktemp("broker")) as address:
        yield address


class Stage:
    """A topic of two partitions, and a handler that records what it was given."""

    def __init__(self, kafka):
        self.cluster = Cluster(Settings(kafka=kafka, session_timeout_seconds=2), "test")
        self.name = uuid.uuid4().hex
        self.begun, self.done, self.given_up, self.acts = [], [], [], {}

    async def fill(self, *values, partition=0, key=None):
        async with Sender(self.cluster) as sender:
            await sender.send_wire([Wire(self.name, partition, key, value) for value in values])

    async def handle(self, record):
        self.begun.append(record.value)
        if act := self.acts.get(record.value):
            await act()
        self.done.append(record.value)
        return []

    def paused(self):
        return False

    async def give_up(self, record):
        self.given_up.append(record.value)
        return []

    async def run(self, stop):
        async with Sender(self.cluster) as sender:
            runner = StageRunner(self.cluster, sender, {self.name: 3}, self)
            await runner.run(Membership(self.cluster, self.name), stop)

    @asynccontextmanager
    async def running(self):
        stop = asyncio.Event()
        task = asyncio.create_task(self.run(stop))
        try:
            yield stop
        finally:
            stop.set()
            await task

    async def committed(self):
        async with self.cluster.admin() as admin:
            offsets = await admin.list_consumer_group_offsets(group_id(self.name))
        return offsets[TopicPartition(self.name, 0)].offset


@pytest.fixture
async def stage(kafka):
    stage = Stage(kafka)
    async with stage.cluster.admin() as admin:
        await admin.create_topics([NewTopic(stage.name, 2, 1)])
    return stage


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def test_a_slow_record_holds_back_the_commit_but_not_the_work_and_is_drained(stage):
    gate = asyncio.Event()
    stage.acts[b"slow"] = gate.wait
    await stage.fill(b"a", b"slow", b"b", b"c", b"d")

    async with stage.running() as stop:
        await until(lambda: len(stage.done) == 4)
        await asyncio.sleep(2)
        assert await stage.committed() == 1
        stop.set()
        await asyncio.sleep(0.2)
        gate.set()

    assert await stage.committed() == 5


async def test_work_goes_on_after_a_heartbeat_finds_the_coordinator_loading(stage, monkeypatch):
    send, errors = GroupCoordinator._send_req, [CoordinatorLoadInProgressError]

    async def loading_once(coordinator, request):
        answer = await send(coordinator, request)
        if isinstance(request, HeartbeatRequest) and errors:
            answer.error_code = errors.pop().errno
        return answer

    monkeypatch.setattr(GroupCoordinator, "_send_req", loading_once)
    async with stage.running():
        await until(lambda: not errors)
        await asyncio.sleep(1)
        await stage.fill(b"a")
        await until(lambda: stage.done)


async def test_an_outage_is_waited_out(stage):
    async def store():
        if len(stage.begun) < 4:
            raise OutageError

    stage.acts[b"a"] = store
    await stage.fill(b"a")

    async with stage.running():
        await until(lambda: stage.done)

    assert (len(stage.begun), stage.given_up) == (4, [])


async def test_long_work_causes_no_rebalance_and_outlives_one(stage):
    gate = asyncio.Event()
    stage.acts[b"long"] = gate.wait
    await stage.fill(b"long")

    async with stage.running():
        await until(lambda: stage.begun)
        await asyncio.sleep(3)  # longer than the session timeout
        async with stage.cluster.admin() as admin:
            (described,) = await admin.describe_consumer_groups([group_id(stage.name)])
        assert described.groups[0][2] == "Stable"
        async with stage.running():
            await stage.fill(b"next", partition=1)
            await until(lambda: b"next" in stage.done)
            gate.set()
            await until(lambda: b"long" in stage.done)

    # The newcomer runs it too if the partition moved. Nobody runs it a third time.
    assert stage.begun.count(b"long") <= 2


async def test_a_record_that_keeps_ending_the_service_costs_only_itself(stage):
    async def crash():
        raise MemoryError

    stage.acts = {b"poison": crash, b"beside": lambda: asyncio.sleep(0.2)}
    await stage.fill(b"beside", b"poison", b"after")

    for _ in range(1 + MAX_CRASHES):
        with pytest.raises(ExceptionGroup):
            await stage.run(asyncio.Event())
    async with stage.running():
        await until(lambda: stage.given_up and stage.begun.count(b"after") == 2)

    assert stage.given_up == [b"poison"]
    assert b"beside" in stage.done


async def test_a_merchant_with_nothing_running_goes_ahead_of_a_burst(stage):
    gate = asyncio.Event()
    stage.acts[b"burst"] = gate.wait
    await stage.fill(*[b"burst"] * 20, key=b"big/job")
    await stage.fill(b"small", key=b"small/job")

    async with stage.running():
        await until(lambda: stage.begun)
        gate.set()
        await until(lambda: len(stage.done) == 21)

    assert stage.begun.index(b"small") <= 3

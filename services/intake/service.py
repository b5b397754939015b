"""Cheap checks, store the source, announce the job. Also serves the HTTP API."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import partial

import uvicorn

from pageline.observe.health import listen
from pageline.outages import outlast
from pageline.runtime import Runtime, together
from pageline.services.intake.admission import Admissions
from pageline.services.intake.api.app import make_app
from pageline.services.intake.api.context import Context
from pageline.services.intake.batches.closing import Closer
from pageline.services.intake.batches.sealing import Batches
from pageline.services.intake.events import IntakeEvents
from pageline.services.intake.gate import Gate
from pageline.services.intake.operations.search import SEARCH_LAYOUT
from pageline.services.intake.read_model import ReadModel
from pageline.services.intake.receiving import Spool
from pageline.services.intake.sweeper import Sweeper
from pageline.stream import topics
from pageline.stream.backlog import Backlog
from pageline.stream.groups import Membership
from pageline.stream.job_index import open_index
from pageline.stream.runner import DRAIN_SECONDS, StageRunner

_EVENTS_AT_ONCE = 8


async def run(runtime: Runtime) -> None:
    async with AsyncExitStack() as stack:
        index = stack.enter_context(open_index(runtime.folder, runtime.cluster_id, SEARCH_LAYOUT))
        jobs = ReadModel(runtime, index)
        admissions = Admissions(runtime, jobs)
        batches = Batches(runtime, jobs, admissions)
        closer = Closer(runtime, jobs, batches)
        follower = await outlast(jobs.make_follower)
        followers = [follower, *batches.followers]
        for one in followers:
            await outlast(partial(stack.enter_async_context, one))
        listener = stack.enter_context(listen(runtime.settings.host, runtime.settings.port))
        backlog = Backlog(runtime.cluster, index, lambda: range(runtime.settings.partitions))
        gate = Gate(runtime, index, backlog)
        runtime.announce_ready()
        events = StageRunner(
            runtime.cluster,
            runtime.sender,
            {topics.INTAKE: _EVENTS_AT_ONCE},
            IntakeEvents(runtime, admissions),
        )
        both_ways_in = asyncio.gather(
            _serve_http(
                Context(
                    runtime,
                    admissions,
                    jobs,
                    backlog,
                    gate,
                    batches,
                    closer,
                    Spool(runtime.settings.merchant_scratch_bytes),
                ),
                listener,
            ),
            events.run(Membership(runtime.cluster, "intake"), runtime.stop),
        )
        await together(
            both_ways_in,
            backlog.export(),
            backlog.watch_topics(),
            gate.export(),
            closer.run(),
            Sweeper(runtime, jobs).run(),
            *(one.task for one in followers),
        )


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The runtime owns the signals."""
        yield

    async def main_loop(self) -> None:
        """It only renews the Date header, which uvicorn would wake ten times a second for."""
        while not await self.on_tick(0):
            await asyncio.sleep(0.5)


async def _serve_http(context: Context, listener: socket.socket) -> None:
    config = uvicorn.Config(
        make_app(context),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    await together(context.runtime.stop.wait(), asyncio.shield(serving))
    server.should_exit = True
    context.jobs.end_all_waits()
    await serving

"""Windowed figures in a Faust table. Nothing depends on this service being up."""

import asyncio
import os
from functools import partial

from prometheus_client import REGISTRY

from pageline.jobs.model import now
from pageline.outages import outlast
from pageline.runtime import Runtime, together
from pageline.services.monitor.counting import Counting
from pageline.services.monitor.gauges import Gauges
from pageline.stream import topics
from pageline.stream.board import Board
from pageline.stream.codec import encode
from pageline.stream.sender import Wire

_NICENESS = 10
_REPORT_SECONDS = 5
_STOP_SECONDS = 5


async def run(runtime: Runtime) -> None:
    os.nice(_NICENESS)
    counting = Counting(runtime)
    try:
        await together(runtime.stop.wait(), _run_faust(counting), _report(runtime, counting))
    finally:
        await asyncio.wait([asyncio.create_task(counting.app.stop())], timeout=_STOP_SECONDS)


async def _run_faust(counting: Counting) -> None:
    await counting.app.start()
    await counting.app.wait_until_stopped()
    raise counting.app.crash_reason or RuntimeError("Faust stopped by itself.")


async def _report(runtime: Runtime, counting: Counting) -> None:
    board, gauges = Board(runtime.settings), Gauges()
    REGISTRY.register(gauges)
    async with runtime.cluster.reader() as reader:
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            await outlast(partial(counting.check_progress, reader))
            await counting.store()
            if (report := counting.take_report()).readings:
                record = Wire(topics.FIGURES, 0, None, encode(report))
                await outlast(partial(runtime.sender.send_wire, [record]))
            await outlast(partial(board.read_on, reader))
            gauges.figures = board.figures(now(), minutes=0)

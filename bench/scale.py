"""Whether anything slows down as finished jobs pile up."""

import asyncio
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench import pages
from bench.ratios import Ratio, say
from bench.stacks import Stack, running_stack, temporary_folder, wait_until
from pageline.api.batches import Member
from pageline.api.operations import JobFilter
from pageline.jobs.model import Job, Lane
from pageline.settings import MIB, Settings
from pageline.stream import topics
from pageline.stream.cluster import Cluster
from pageline.stream.codec import decode_all
from pageline.stream.follower import offset_range, read_range
from pageline.stream.sender import Sender, to_wire

_FEW = 10_000
_NEW_JOBS = 300


def measure(many: int) -> list[Ratio]:
    """The stored jobs are copies of a real job's state under new ids, with no objects."""
    figures, stored = [], 0
    with temporary_folder() as data:
        for count in (_FEW, many):
            say(f"Storing {count} jobs")
            with running_stack(data) as stack:
                client = stack.client("demo")
                client.wait(client.submit(pages.typed(1)).job_id)
                wait_until(lambda: not stack.operator.overview().stages[-1].tasks, "the cleanup")
                asyncio.run(_copy_a_job(stack, count - stored))
                stored = count
            # The first start reads them from the topic, as a new replica would.
            rebuilding = _start(data, measure=False)
            figures.append(
                _start(data, measure=True) | {"start, s, unread": rebuilding["start, s"]}
            )
    few, most = figures
    return [
        Ratio(
            f"{name}: {many} / {_FEW} jobs",
            [most[name] / few[name]],
            f"{most[name]:.1f} / {few[name]:.1f}",
            at_most=float("inf") if name.endswith("unread") else 2,
        )
        for name in few
    ]


async def _copy_a_job(stack: Stack, count: int) -> None:
    settings = Settings(kafka=stack.kafka)
    cluster, partition = (
        Cluster(settings, "bench"),
        topics.merchant_partition("demo", settings.partitions),
    )
    async with cluster.reader() as reader, Sender(cluster) as sender:
        offsets = (await offset_range(reader, topics.JOB_STATE, partition))[-10:]
        batches = [one async for one in read_range(reader, topics.JOB_STATE, partition, offsets)]
        *_, (_, job) = decode_all((record for batch in batches for record in batch), Job)
        wire, old = to_wire(job, settings), job.job_id.encode()
        for start in range(0, count, 5000):
            ids = (secrets.token_hex(16).encode() for _ in range(min(5000, count - start)))
            await sender.send_wire(
                [
                    wire._replace(key=b"demo/" + new, value=wire.value.replace(old, new))
                    for new in ids
                ]
            )


def _start(data: Path, *, measure: bool) -> dict[str, float]:
    began = time.monotonic()
    with running_stack(data) as stack:
        client = stack.client("demo")
        job_id = client.wait(client.submit(pages.typed(1)).job_id).job_id
        figures = {"start, s": time.monotonic() - began}
        return figures | _figures(stack, job_id) if measure else figures


def _figures(stack: Stack, job_id: str) -> dict[str, float]:
    client, operator = stack.client("demo"), stack.operator
    members = [Member(row, f"R{row}", secrets.token_hex(32)) for row in range(1000)]
    batch_id = client.seal_batch("2030-01", members).batch_id
    figures = {
        "status, ms": _milliseconds(lambda: client.status(job_id)),
        "list, ms": _milliseconds(lambda: list(operator.jobs(JobFilter(), 50))),
        "filtered list, ms": _milliseconds(
            lambda: list(operator.jobs(JobFilter(merchant="demo", reason="malformed"), 50))
        ),
        "overview, ms": _milliseconds(operator.overview),
        "batch status, ms": _milliseconds(lambda: client.batch(batch_id)),
    }
    before = stack.cpu_seconds()
    sent = [client.submit(pages.typed(1), lane=Lane.BATCH) for _ in range(_NEW_JOBS)]
    for job in sent:
        client.wait(job.job_id)
    figures["ledger CPU a job, ms"] = 1000 * (stack.cpu_seconds() - before)["ledger"] / _NEW_JOBS
    memory = dict(stack.memory_bytes())
    return figures | {f"{name} memory, MiB": memory[name] / MIB for name in ("intake", "ledger")}


def _milliseconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(50):
        began = time.monotonic()
        call()
        times.append(time.monotonic() - began)
    return 1000 * median(times)

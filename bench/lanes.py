"""Whether a backlog hurts anyone else."""

import math
import random
import time
from collections.abc import Sequence
from itertools import count
from statistics import median

import click

from bench.pages import letters
from bench.ratios import Ratio, percentile, say
from bench.stacks import PATIENCE_SECONDS, Stack, fresh_stack, pages_recognized, wait_until
from pageline.api.operations import JobFilter
from pageline.client import Client
from pageline.jobs.model import Lane, State
from pageline.stream.topics import merchant_partition

_WAREHOUSE = "warehouse"
_PAGES_A_FILE = 20
_SETTLING_PAGES = 8


class Burst:
    """One merchant's batch backlog, which is topped up and never waited for."""

    def __init__(self, stack: Stack, pages: int) -> None:
        self._stack = stack
        self._pages = pages
        self._client = stack.add_merchant(_WAREHOUSE)
        self._sent = 0

    def top_up(self, spare: int = 0) -> None:
        jobs = list(self._stack.operator.jobs(JobFilter(merchant=_WAREHOUSE)))
        if bad := [job for job in jobs if job.state.ended and job.state is not State.READY]:
            raise click.ClickException(f"A batch job ended {bad[0].state}: {bad[0].reason}.")
        waiting = self._sent - sum(job.pages_done for job in jobs)
        for _ in range(waiting, self._pages + spare, _PAGES_A_FILE):
            self._client.submit(letters(_PAGES_A_FILE), lane=Lane.BATCH)
            self._sent += _PAGES_A_FILE

    def rates(self, replicas: Sequence[str], seconds: float) -> list[float]:
        """Each replica's pages a second, once all are under way."""

        def counts() -> list[int]:
            return list(map(pages_recognized, replicas))

        self.top_up()
        settled = [pages + _SETTLING_PAGES for pages in counts()]
        wait_until(lambda: all(map(int.__ge__, counts(), settled)), "OCR to get under way")
        before, began = counts(), time.monotonic()
        time.sleep(seconds)
        after, elapsed = counts(), time.monotonic() - began
        if not any(lane.pages for lane in self._stack.operator.overview().lanes):
            raise click.ClickException("The backlog ran out. Raise --backlog.")
        if after == before:
            raise click.ClickException("No page was read.")
        return [(end - start) / elapsed for start, end in zip(before, after, strict=True)]


def times_to_ready(client: Client, lane: Lane, jobs: int, behind: Burst | None) -> list[float]:
    """Of one-page jobs sent one at a time, from the start of the upload to the answer `ready`."""
    times, chance = [], random.Random(0)
    if behind:
        # With pages to spare, so that the uploads of the backlog are not what is measured.
        behind.top_up(spare=5 * jobs)
    for number in range(jobs):
        document = letters(1, number)
        time.sleep(chance.uniform(0, 0.2))  # Or each would arrive in step with the batch pages.
        began = time.monotonic()
        job = client.wait(client.submit(document, lane=lane).job_id, timeout=PATIENCE_SECONDS)
        times.append(time.monotonic() - began)
        if (job.state, job.lane) != (State.READY, lane):
            raise click.ClickException(f"A job ended {job.state} in {job.lane}: {job.reason}.")
    return times


def neighbour(stack: Stack) -> Client:
    """A small merchant on the warehouse's partition, whose jobs have warmed every stage."""
    partitions = len(stack.operator.overview().partitions)
    shared = merchant_partition(_WAREHOUSE, partitions)
    names = (f"shop{number}" for number in count())
    client = stack.add_merchant(
        next(name for name in names if merchant_partition(name, partitions) == shared)
    )
    for lane in Lane:
        times_to_ready(client, lane, 1, None)
    return client


def measure(pages: int, jobs: int, seconds: float) -> list[Ratio]:
    batch_jobs = math.ceil(jobs / 4)
    say("Without a reserved worker: batch throughput")
    with fresh_stack(reserved_workers=0) as stack:
        neighbour(stack)
        (unreserved,) = Burst(stack, pages).rates([stack.ocr], seconds)

    say("With the reserved worker: idle times")
    with fresh_stack() as stack:
        shop = neighbour(stack)
        idle = percentile(times_to_ready(shop, Lane.INTERACTIVE, jobs, None), 0.95)
        alone = median(times_to_ready(shop, Lane.BATCH, batch_jobs, None))
        say("Batch throughput")
        burst = Burst(stack, pages)
        (reserved,) = burst.rates([stack.ocr], seconds)
        say("Times behind the backlog")
        loaded = percentile(times_to_ready(shop, Lane.INTERACTIVE, jobs, burst), 0.95)
        behind = times_to_ready(shop, Lane.BATCH, batch_jobs, burst)
        say("Two OCR replicas")
        rates = burst.rates([stack.ocr, stack.add_ocr_replica()], seconds)

    shares = [rate / sum(rates) for rate in rates]
    return [
        Ratio(
            "Interactive p95, loaded / idle",
            [loaded / idle],
            f"{loaded:.2f} s / {idle:.2f} s, {jobs} jobs each",
            at_most=1.5,
        ),
        Ratio(
            "Batch throughput, reserved / not",
            [reserved / unreserved],
            f"{60 * reserved:.0f} / {60 * unreserved:.0f} pages a minute",
            at_least=0.95,
        ),
        Ratio(
            "Small merchant's median, behind / idle",
            [median(behind) / alone],
            f"{median(behind):.2f} s / {alone:.2f} s, slowest of {batch_jobs} {max(behind):.2f} s",
            at_most=10,
        ),
        Ratio(
            "Lesser share of two OCR replicas",
            [min(shares)],
            f"{shares[0]:.0%} and {shares[1]:.0%} of {sum(rates) * seconds:.0f} pages",
            at_least=0.4,
        ),
    ]

"""A load test with a warehouse's mix: queue age, latency and peak memory."""

import random
import time
from collections import Counter
from pathlib import Path
from threading import Event, Thread

import click

from bench import pages
from bench.ratios import percentile, say
from bench.stacks import Stack, fresh_stack
from pageline.cli.display import print_table
from pageline.documents.reports.brand import pack_brand
from pageline.jobs.model import Lane
from pageline.settings import MIB

_BRAND = Path(__file__).parent.parent / "examples" / "brand"
_MERCHANTS = 4


class Watch(Thread):
    def __init__(self, stack: Stack) -> None:
        super().__init__(daemon=True)
        self._stack = stack
        self.over = Event()
        self.oldest: dict[Lane, float] = dict.fromkeys(Lane, 0.0)
        self.memory: Counter[str] = Counter()

    def run(self) -> None:
        while not self.over.wait(1):
            for lane in self._stack.operator.overview().lanes:
                self.oldest[lane.lane] = max(self.oldest[lane.lane], lane.oldest_seconds)
            sizes = self._stack.memory_bytes()
            for name, size in [*sizes, ("all together", sum(size for _, size in sizes))]:
                self.memory[name] = max(self.memory[name], size)


def _document(chance: random.Random, number: int) -> bytes:
    """Of every 100 jobs, one has 200 pages and three have 20. The rest have one or two."""
    if number % 100 == 10 or number % 33 == 5:
        return pages.letters(200 if number % 100 == 10 else 20, number)
    kind = chance.choices(["receipt", "letter", "600 dpi", "typed"], [4, 4, 1, 2])[0]
    if kind == "receipt":
        return pages.receipt(number)
    count = chance.randint(1, 2)
    if kind == "typed":
        return pages.typed(count, number)
    return pages.letters(count, number, 600 if kind == "600 dpi" else 300)


def measure(jobs: int) -> None:
    say(f"A warehouse's mix of {jobs} jobs")
    chance = random.Random(0)
    documents = [_document(chance, number) for number in range(jobs)]
    with fresh_stack() as stack:
        clients = [stack.add_merchant(f"depot{number}") for number in range(_MERCHANTS)]
        for number in range(0, _MERCHANTS, 2):
            stack.operator.set_brand(f"depot{number}", pack_brand(_BRAND))
        (watch := Watch(stack)).start()
        began, sent = time.monotonic(), []
        for document in documents:
            client = chance.choice(clients)
            lane = Lane.INTERACTIVE if chance.random() < 0.2 else Lane.BATCH
            sent.append((client, client.submit(document, lane=lane).job_id))
            time.sleep(chance.expovariate(2))
        ended = [client.wait(job_id) for client, job_id in sent]
        seconds = time.monotonic() - began
        watch.over.set()
        watch.join()
    rows = []
    for lane in Lane:
        ready = [(job.published_at, job) for job in ended if job.lane is lane]
        times = [(at - job.accepted_at).total_seconds() for at, job in ready if at] or [0]
        waits = (f"{percentile(times, share):.1f}" for share in (0.5, 0.95, 1))
        rows.append((lane, len(ready), watch.oldest[lane], *waits))
    print_table(("LANE", "JOBS", "PEAK QUEUE AGE S", "MEDIAN TO READY", "P95", "SLOWEST"), rows)
    peaks = [(name, size // MIB) for name, size in watch.memory.most_common()]
    print_table(("PROCESS", "PEAK MIB"), peaks)
    total = sum(job.pages_done for job in ended)
    click.echo(
        f"{total} pages in {seconds:.0f} s: {dict(Counter(str(job.state) for job in ended))}"
    )

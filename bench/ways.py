"""Few and many one-page typed PDFs through each way in, and as many dead letters redriven."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Callable, Sequence
from functools import partial

from bench import pages
from bench.ratios import say
from bench.stacks import Stack, fresh_stack, temporary_folder, wait_until
from pageline.api.operations import JobFilter
from pageline.cli.display import print_table
from pageline.cli.threads import in_threads
from pageline.jobs.events import IntakeEvent
from pageline.jobs.model import Lane
from pageline.settings import Settings
from pageline.stream import topics
from pageline.stream.cluster import Cluster
from pageline.stream.codec import encode
from pageline.stream.sender import Sender, Wire

_COUNTS = (20, 500)

Way = Callable[[Stack, str, Sequence[bytes]], None]


def measure() -> None:
    ways = {"submit": _by_command, "HTTP": _by_http, "intake events": _by_events}
    rows = []
    with fresh_stack() as stack:
        _seconds_to_end(stack, _by_http, _COUNTS[0])
        for name, way in ways.items():
            say(f"Through {name}")
            rows.append((name, *(f"{_seconds_to_end(stack, way, n):.2f}" for n in _COUNTS)))
        say("Redrive")
        rows.append(("dlq redrive", *(f"{_redrive(stack, n):.2f}" for n in _COUNTS)))
    print_table(("SECONDS UNTIL ALL HAVE ENDED", *(f"{n} JOBS" for n in _COUNTS)), rows)


def _seconds_to_end(stack: Stack, way: Way, count: int) -> float:
    merchant = stack.new_merchant()
    documents = [pages.typed(1) for _ in range(count)]
    began = time.monotonic()
    way(stack, merchant, documents)
    _await_ends(stack, merchant, count)
    return time.monotonic() - began


def _await_ends(stack: Stack, merchant: str, count: int) -> None:
    def all_ended() -> bool:
        if any(lane.jobs for lane in stack.operator.overview().lanes):
            return False
        jobs = stack.operator.jobs(JobFilter(merchant=merchant), count)
        return sum(job.state.ended for job in jobs) == count

    wait_until(all_ended, "the jobs to end")


def _by_command(stack: Stack, merchant: str, documents: Sequence[bytes]) -> None:
    with temporary_folder() as folder:
        for number, document in enumerate(documents):
            (folder / f"{number}.pdf").write_bytes(document)
        stack.run("submit", *folder.iterdir(), "--lane", "batch", merchant=merchant)


def _by_http(stack: Stack, merchant: str, documents: Sequence[bytes]) -> None:
    list(in_threads(partial(stack.client(merchant).submit, lane=Lane.BATCH), documents))


def _by_events(stack: Stack, merchant: str, documents: Sequence[bytes]) -> None:
    (stack.inbox / merchant).mkdir(parents=True, exist_ok=True)
    records = []
    for document in documents:
        name, sha256 = secrets.token_hex(16), hashlib.sha256(document).hexdigest()
        (stack.inbox / merchant / name).write_bytes(document)
        event = IntakeEvent(name, merchant, f"inbox/{merchant}/{name}", sha256)
        records.append(Wire(topics.INTAKE, 0, merchant.encode(), encode(event)))

    async def send() -> None:
        async with Sender(Cluster(Settings(kafka=stack.kafka), "bench")) as sender:
            await sender.send_wire(records)

    asyncio.run(send())


def _redrive(stack: Stack, count: int) -> float:
    """The files are damaged, so each is rejected again."""
    merchant = stack.new_merchant()
    _by_http(stack, merchant, [b"%PDF-1.7\n" + secrets.token_bytes(64) for _ in range(count)])
    _await_ends(stack, merchant, count)
    began = time.monotonic()
    stack.run("dlq", "redrive", "--merchant", merchant, "--rate", 1e6, "--yes")
    _await_ends(stack, merchant, count)
    return time.monotonic() - began

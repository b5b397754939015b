"""Pageline and OCRmyPDF in turn, on the same cores and documents."""

import time
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import click

from bench import pages
from bench.corpus import Document, draw_documents
from bench.lanes import Burst
from bench.peer import CORES, Peer, PeerRun, warm_peer
from bench.ratios import Ratio, percentile, say
from bench.stacks import Stack, fresh_stack, temporary_folder, wait_until
from pageline.cli.display import print_table
from pageline.jobs.model import Lane

_RECOGNITION = "ocr workers"
_SINGLES = 8
_UPLOADS = 200


class OurRun(NamedTuple):
    seconds: float
    cpu: Counter[str]


def measure(documents: Sequence[Document], python: Path, rounds: int) -> list[Ratio]:
    scans = [one for one in documents if not one.typed]
    typed = [one for one in documents if one.typed]
    if not scans:
        raise click.ClickException("The corpus has no scans.")
    with fresh_stack() as stack, warm_peer(python, scans[0]) as peer:
        with temporary_folder() as folder:  # Other pages than those that are measured.
            _submit(stack, draw_documents(folder, range(100, 110)))
        ratios = [*_throughput(stack, peer, scans, rounds), _latency(stack, peer, scans, rounds)]
        if typed:
            ratios.append(_typed(stack, peer, typed, rounds))
        return [*ratios, _acceptance(stack)]


def _submit(stack: Stack, documents: Sequence[Document]) -> OurRun:
    """The results are downloaded too."""
    merchant = stack.new_merchant()
    with temporary_folder() as folder:
        links = [folder / f"{number}{one.path.suffix}" for number, one in enumerate(documents)]
        for link, document in zip(links, documents, strict=True):
            link.symlink_to(document.path.absolute())
        before = stack.cpu_seconds()
        options = "--lane", "batch", "--out", folder / "out"
        seconds = stack.run("submit", *links, *options, merchant=merchant)
    time.sleep(2.5)  # for the last cleanups and commits
    return OurRun(seconds, stack.cpu_seconds() - before)


def _throughput(stack: Stack, peer: Peer, scans: Sequence[Document], rounds: int) -> list[Ratio]:
    ours, plain, alike = [], [], []
    for number in range(1, rounds + 1):
        say(f"Scans, round {number}")
        ours.append(_submit(stack, scans))
        plain.append(peer.run(scans))
        alike.append(peer.run(scans, rotate_pages=True, deskew=True))
    total = rounds * sum(one.pages for one in scans)
    spent = sum((run.cpu for run in ours), Counter[str]())
    rows = [(name, f"{1000 * seconds / total:.1f}") for name, seconds in spent.most_common()]
    print_table(("PROCESS", "CPU MS A PAGE"), rows)
    others = [run.cpu.total() - run.cpu[_RECOGNITION] for run in ours]
    theirs = sum(run.cpu_seconds for run in plain)
    return [
        _speed("Pages a second / OCRmyPDF's defaults", ours, plain, total, 2),
        _speed("Pages a second / with rotate and deskew", ours, alike, total, 3.5),
        Ratio(
            "CPU but for recognition / OCRmyPDF's",
            [own / run.cpu_seconds for own, run in zip(others, plain, strict=True)],
            f"{1000 * sum(others) / total:.0f} / {1000 * theirs / total:.0f} ms a page",
            at_most=0.1,
        ),
    ]


def _speed(
    name: str, ours: Sequence[OurRun], theirs: Sequence[PeerRun], total: int, target: float
) -> Ratio:
    own, peer = (total / sum(run.seconds for run in runs) for runs in (ours, theirs))
    refused = sum(run.refused for run in theirs)
    basis = f"{own:.2f} / {peer:.2f}, {total} pages" + f", {refused} refused by it" * bool(refused)
    rounds = [its.seconds / our.seconds for our, its in zip(ours, theirs, strict=True)]
    return Ratio(name, rounds, basis, at_least=target)


def _latency(stack: Stack, peer: Peer, scans: Sequence[Document], rounds: int) -> Ratio:
    say("One document at a time")
    client, ours, theirs = stack.add_merchant("waiting"), [], []
    for number in range(min(rounds, len(scans))):
        share, own, its = scans[number::rounds], [], []
        for document in share[:: max(1, len(share) // _SINGLES)]:
            began = time.monotonic()
            client.wait(client.submit(document.path).job_id)
            own.append(time.monotonic() - began)
            its.append(peer.run([document], jobs=CORES).seconds)
        ours.append(median(own))
        theirs.append(median(its))
    ratios = [own / its for own, its in zip(ours, theirs, strict=True)]
    basis = f"{mean(ours):.2f} s / {mean(theirs):.2f} s"
    return Ratio("Median time to ready, idle / one call", ratios, basis, at_most=0.6)


def _typed(stack: Stack, peer: Peer, typed: Sequence[Document], rounds: int) -> Ratio:
    say("Typed PDFs")
    runs = [(_submit(stack, typed), peer.run(typed, skip_text=True)) for _ in range(rounds)]
    ours, theirs = zip(*runs, strict=True)
    total = rounds * sum(one.pages for one in typed)
    return _speed("Typed pages a second / --skip-text", ours, theirs, total, 2)


def _acceptance(stack: Stack) -> Ratio:
    say("Time to 202")
    client, numbers = stack.add_merchant("uploading"), count()

    def p99() -> float:
        times = []
        for _ in range(_UPLOADS):
            document = pages.typed(1, next(numbers))
            began = time.monotonic()
            client.submit(document, lane=Lane.BATCH)
            times.append(time.monotonic() - began)
            time.sleep(0.1)
        return percentile(times, 0.99)

    idle = p99()
    Burst(stack, 400).top_up()
    wait_until(lambda: any(one.tasks for one in stack.operator.overview().stages[2:3]), "OCR")
    loaded = p99()
    basis = f"{1000 * loaded:.0f} / {1000 * idle:.0f} ms, {_UPLOADS} uploads each"
    return Ratio("Time to 202, p99, under OCR load / idle", [loaded / idle], basis, at_most=3)

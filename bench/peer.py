"""OCRmyPDF at its best: one warm process for each core, fed from one queue."""

import json
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from bench.corpus import Document
from bench.stacks import temporary_folder

CORES = os.cpu_count() or 1


class PeerRun(NamedTuple):
    seconds: float
    cpu_seconds: float
    refused: int


class Peer:
    def __init__(self, workers: Sequence[subprocess.Popen[str]], out: Path) -> None:
        self._out = out
        self._idle: SimpleQueue[subprocess.Popen[str]] = SimpleQueue()
        for worker in workers:
            self._idle.put(worker)

    def run(self, documents: Sequence[Document], **options: object) -> PeerRun:
        began = time.monotonic()
        with ThreadPoolExecutor(CORES) as threads:
            cpu = list(threads.map(lambda one: self._call(one, options), documents))
        refused = sum(seconds < 0 for seconds in cpu)
        return PeerRun(time.monotonic() - began, sum(max(0, one) for one in cpu), refused)

    def _call(self, document: Document, options: dict[str, object]) -> float:
        worker = self._idle.get()
        assert worker.stdin
        assert worker.stdout
        # It refuses an image that does not state its resolution.
        options = {"jobs": 1, "image_dpi": document.missing_dpi} | options
        call = str(document.path), str(self._out / f"{worker.pid}.pdf"), options
        print(json.dumps(call), file=worker.stdin, flush=True)
        seconds = float(worker.stdout.readline())
        self._idle.put(worker)
        return seconds


@contextmanager
def warm_peer(python: Path, sample: Document) -> Iterator[Peer]:
    command = [str(python), "-P", str(Path(__file__).with_name("ocrmypdf_worker.py"))]
    env, pipe = os.environ | {"OMP_THREAD_LIMIT": "1"}, subprocess.PIPE
    with temporary_folder() as out, ExitStack() as cleanup:
        workers = [
            cleanup.enter_context(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=env)
            )
            for _ in range(CORES)
        ]
        peer = Peer(workers, out)
        peer.run([sample] * CORES)
        yield peer

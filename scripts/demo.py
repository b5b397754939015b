"""Run the sample documents through a temporary stack, show what came out, and search it."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise
from pathlib import Path

PAGELINE = [sys.executable, "-m", "pageline"]
INDEXER = [sys.executable, str(Path(__file__).resolve().parent.parent / "examples/indexer.py")]
SEARCHES = ("toner cartridges", "Fernhollow")
STAMPS = ("accepted_at", "started_at", "ocr_finished_at", "published_at")
SPANS = ("waited", "read", "published")
# The demo must not write its samples to a store that this shell is set up for.
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.upper().startswith("PAGELINE_")}


@contextmanager
def stack(data: Path) -> Iterator[dict[str, str]]:
    """Yield the client's variables once `pageline up` has written them."""
    command = [*PAGELINE, "up", "--data", str(data)]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL) as up:
        try:
            while not (data / "client.env").exists():
                if up.poll() is not None:
                    raise SystemExit("The stack did not start.")
                time.sleep(0.1)
            yield dict(
                line.split("=", 1) for line in shlex.split((data / "client.env").read_text())
            )
        finally:
            up.terminate()
            up.wait()


def timings(job: dict[str, str]) -> str:
    if not all(job.get(stamp) for stamp in STAMPS):
        return ""
    times = [datetime.fromisoformat(job[stamp]) for stamp in STAMPS]
    spans = (
        f"{span} {(end - start).total_seconds():.2f} s"
        for span, (start, end) in zip(SPANS, pairwise(times), strict=True)
    )
    return f" in {(times[-1] - times[0]).total_seconds():.2f} s ({', '.join(spans)})"


def status(name: str, out: Path) -> dict[str, str]:
    return json.loads((out / f"{name}.json").read_text(encoding="utf-8"))


def show(name: str, out: Path) -> None:
    job = status(name, out)
    reason = f" ({job['reason']})" if job["reason"] else ""
    print(f"\n{name}: {job['state']}{reason}{timings(job)}")
    if job["state"] == "ready":
        lines = (out / f"{name}.txt").read_text(encoding="utf-8").splitlines()
        for line in [line for line in lines if line.strip()][:4]:
            print(f"    {line[:96]}")


def search(index: Path, client: dict[str, str], out: Path, files: list[Path]) -> None:
    def run(*command: str, **more: str) -> str:
        return subprocess.check_output(command, env=ENVIRONMENT | client | more, text=True)

    print("\nIndexing the ready events with examples/indexer.py.", flush=True)
    token = json.loads(run(*PAGELINE, "token", "add", "index", "--all-merchants", "--json"))
    run(*INDEXER, "follow", str(index), "--once", PAGELINE_TOKEN=token["token"])
    names = {status(file.name, out)["job_id"]: file.name for file in files}
    for words in SEARCHES:
        if not (hits := run(*INDEXER, "search", str(index), words).splitlines()):
            raise SystemExit(f"The search for '{words}' found nothing.")
        print(f"\nSearch: {words}")
        for hit in hits:
            job_id = hit.split()[0].partition("/")[2]
            print(f"    {names[job_id]}: {hit.partition(': ')[2]}")


def demo(folder: Path) -> int:
    samples, out = folder / "samples", folder / "out"
    draw = [sys.executable, "-m", "pageline.documents.samples", str(samples)]
    subprocess.run(draw, check=True, stdout=subprocess.DEVNULL)
    files = sorted(samples.iterdir())
    print("Starting Kafka and the services.", flush=True)
    with stack(folder / "data") as client:
        print(f"Submitting {len(files)} sample documents to {client['PAGELINE_URL']}.", flush=True)
        command = [*PAGELINE, "submit", *map(str, files), "--wait", "--out", str(out)]
        submit = subprocess.run(command, env=ENVIRONMENT | client, stdout=subprocess.DEVNULL)
        for file in files:
            if (out / f"{file.name}.json").exists():
                show(file.name, out)
        if submit.returncode == 0:
            search(folder / "index.db", client, out, files)
        print(flush=True)
    return submit.returncode


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="pageline-demo-") as scratch:
        sys.exit(demo(Path(scratch)))

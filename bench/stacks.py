"""A `pageline up` of the benchmark's own, in a temporary folder."""

import json
import os
import secrets
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from pageline.api.operations import MerchantSettings
from pageline.client import Client, Operator
from pageline.local.data_folder import DataFolder
from pageline.local.ports import LOOPBACK, kept_port
from pageline.local.stack import service_child
from pageline.local.supervisor import Supervisor

PATIENCE_SECONDS = 1200
_PAGELINE = (sys.executable, "-m", "pageline")


class Stack:
    def __init__(self, folder: DataFolder, cleanup: ExitStack, pid: int) -> None:
        self._folder = folder
        self._up = psutil.Process(pid)
        self._tokens: dict[str, str] = {}
        self._cleanup = cleanup
        self._env = dict(line.split("=", 1) for line in folder.client_env.read_text().splitlines())
        self._url, self.kafka = self._env["PAGELINE_URL"], self._env["PAGELINE_KAFKA"]
        self.inbox = Path(self._env["PAGELINE_INBOX"])
        operator = Operator(self._url, self._env["PAGELINE_OPERATOR_TOKEN"])
        self.operator = cleanup.enter_context(operator)
        targets = json.loads((folder.path / "targets.json").read_text())
        self.ocr: str = next(t["targets"][0] for t in targets if t["labels"]["service"] == "ocr")

    def add_merchant(self, name: str) -> Client:
        self._tokens[name] = self.operator.add_merchant(MerchantSettings(name)).token
        return self.client(name)

    def new_merchant(self) -> str:
        """One to whom no file is a repeat."""
        self.add_merchant(name := f"m{secrets.token_hex(6)}")
        return name

    def client(self, merchant: str) -> Client:
        return self._cleanup.enter_context(Client(self._url, self._token(merchant)))

    def _token(self, merchant: str) -> str:
        return self._tokens.get(merchant, self._env["PAGELINE_TOKEN"])

    def run(self, *arguments: object, merchant: str = "demo") -> float:
        """The seconds that a command takes, from the start of its process."""
        env = os.environ | self._env | {"PAGELINE_TOKEN": self._token(merchant)}
        command, began = [*_PAGELINE, *map(str, arguments)], time.monotonic()
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        if result.returncode:
            output = (result.stdout + result.stderr)[-1000:]
            raise click.ClickException(f"`pageline {arguments[0]}` failed:\n{output}")
        return time.monotonic() - began

    def service(self, name: str) -> psutil.Process:
        return psutil.Process(int((self._folder.path / "run" / f"{name}.pid").read_text()))

    def cpu_seconds(self) -> Counter[str]:
        """So far, of the broker, each service, and each service's workers."""
        seconds: dict[str, float] = defaultdict(float)
        for name, process in self._processes():
            with suppress(psutil.Error):
                seconds[name] += sum(process.cpu_times()[:4])
        return Counter(seconds)

    def memory_bytes(self) -> list[tuple[str, int]]:
        """Each process's resident memory."""
        sizes = []
        for name, process in self._processes():
            with suppress(psutil.Error):
                sizes.append((name, process.memory_info().rss))
        return sizes

    def _processes(self) -> Iterator[tuple[str, psutil.Process]]:
        yield "up", self._up
        for file in self._folder.path.glob("run/*.pid"):
            with suppress(psutil.Error):
                yield file.stem, (process := self.service(file.stem))
                for child in process.children(recursive=True):
                    yield f"{file.stem} workers", child

    def add_ocr_replica(self) -> str:
        """Returns the address of its metrics, once it serves."""
        folder, ready = self._folder, self._folder.ready_file("replica")
        port = kept_port(ready.with_suffix(".port"))
        settings = {
            "kafka": self.kafka,
            "master_key": folder.master_key(),
            "store": folder.objects,
            "state_dir": folder.state,
            "metrics_port": port,
        }
        supervisor = self._cleanup.enter_context(Supervisor(folder.path / "replica"))
        supervisor.start(service_child("ocr", settings, ready))
        wait_until(ready.exists, "the second OCR replica to start")
        return f"{LOOPBACK}:{port}"


@contextmanager
def fresh_stack(**settings: object) -> Iterator[Stack]:
    with temporary_folder() as data, running_stack(data, **settings) as stack:
        yield stack


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="pageline-bench-") as name:
        yield Path(name)


@contextmanager
def running_stack(data: Path, **settings: object) -> Iterator[Stack]:
    """`settings` are laid over those of the environment. The store is always its own folder."""
    env = os.environ | {f"PAGELINE_{name.upper()}": str(value) for name, value in settings.items()}
    folder = DataFolder(data)
    env["PAGELINE_STORE"] = str(folder.objects)
    command = [*_PAGELINE, "up", "--data", str(data), "--port", "0"]
    with ExitStack() as cleanup:
        up = cleanup.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE))
        cleanup.callback(up.terminate)
        if not (up.stdout and up.stdout.readline()):
            raise click.ClickException("The stack did not start.")
        yield Stack(folder, cleanup, up.pid)


def pages_recognized(ocr: str) -> int:
    """By the OCR process with this metrics address, since it started."""
    text = httpx.get(f"http://{ocr}/metrics", timeout=PATIENCE_SECONDS, trust_env=False).text
    return sum(
        int(sample.value)
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == "pageline_attempts_total" and sample.labels["outcome"] == "done"
    )


def wait_until(happened: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not happened():
        if time.monotonic() > deadline:
            raise click.ClickException(f"Gave up waiting for {what}.")
        time.sleep(0.25)

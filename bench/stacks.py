"""A `pageline up` of the benchmark's own, in a temporary folder."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import httpx
from prometheus_client.parser import text_string_to_metric_families

from pageline.api.operations import MerchantSettings
from pageline.client import Client, Operator
from pageline.local.data_folder import DataFolder
from pageline.local.ports import LOOPBACK, kept_port
from pageline.local.stack import service_child
from pageline.local.supervisor import Supervisor

PATIENCE_SECONDS = 300


class Stack:
    def __init__(self, folder: DataFolder, cleanup: ExitStack) -> None:
        self._folder = folder
        self._cleanup = cleanup
        self._env = dict(line.split("=", 1) for line in folder.client_env.read_text().splitlines())
        self._url = self._env["PAGELINE_URL"]
        operator = Operator(self._url, self._env["PAGELINE_OPERATOR_TOKEN"])
        self.operator = cleanup.enter_context(operator)
        targets = json.loads((folder.path / "targets.json").read_text())
        self.ocr: str = next(t["targets"][0] for t in targets if t["labels"]["service"] == "ocr")

    def add_merchant(self, name: str) -> Client:
        token = self.operator.add_merchant(MerchantSettings(name)).token
        return self._cleanup.enter_context(Client(self._url, token))

    def add_ocr_replica(self) -> str:
        """Returns the address of its metrics, once it serves."""
        folder, ready = self._folder, self._folder.ready_file("replica")
        port = kept_port(ready.with_suffix(".port"))
        settings = {
            "kafka": self._env["PAGELINE_KAFKA"],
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
    """`settings` are laid over those of the environment. The store is always its own folder."""
    env = os.environ | {f"PAGELINE_{name.upper()}": str(value) for name, value in settings.items()}
    with ExitStack() as cleanup:
        data = cleanup.enter_context(TemporaryDirectory(prefix="pageline-bench-"))
        folder = DataFolder(Path(data))
        env["PAGELINE_STORE"] = str(folder.objects)
        port = str(kept_port(folder.port_file))
        command = [sys.executable, "-m", "pageline", "up", "--data", data, "--port", port]
        up = cleanup.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE))
        cleanup.callback(up.terminate)
        if not (up.stdout and up.stdout.readline()):
            raise click.ClickException("The stack did not start.")
        yield Stack(folder, cleanup)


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

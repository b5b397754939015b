"""The stack under test: brokers, MinIO, and two replicas of each service behind the fault hooks."""

import asyncio
import os
import secrets
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from pageline.api.operations import MerchantSettings
from pageline.client import Operator
from pageline.local.broker import Broker
from pageline.local.ports import LOOPBACK, kept_port
from pageline.local.stack import service_child
from pageline.local.supervisor import Child, Supervisor
from pageline.merchants.seed import seed_demo
from pageline.merchants.tokens import new_token
from pageline.services import OPTIONAL_SERVICES, SERVICES
from pageline.settings import Settings
from tests.chaos.traps import Traps
from tests.s3_server import S3Server
from tests.stack import PAGELINE

PIPELINE = tuple(service for service in SERVICES if service not in OPTIONAL_SERVICES)
MERCHANTS = ("alder", "birch", "cedar", "hazel")
PARTITIONS = 2
SESSION_SECONDS = 4


class StalledError(Exception):
    """Something that the run waited for did not happen."""


def replicas(service):
    return [f"{service}-{number}" for number in range(2)]


class Rig:
    def __init__(self, folder, plan):
        self.folder, self.plan = folder, plan
        self.traps = Traps(folder / "traps")
        self.ending = threading.Event()
        self.broker = Broker(folder / "kafka", plan.brokers)
        self.kafka = self.broker.address
        self.store = S3Server(folder / "s3")
        self._ports = {name: kept_port(folder / f"{name}.port") for name in replicas("intake")}
        self.urls = [f"http://{LOOPBACK}:{port}" for port in self._ports.values()]
        self.operator_token = new_token()
        self._settings = {
            **{name.removeprefix("PAGELINE_").lower(): v for name, v in self.store.env.items()},
            "kafka": self.kafka,
            "partitions": PARTITIONS,
            "replication": min(plan.brokers, 3),
            "session_timeout_seconds": SESSION_SECONDS,
            "master_key": secrets.token_urlsafe(32),
            "state_dir": folder / "state",
            "workers": 1,
            "webhook_networks": f"{LOOPBACK}/32",
            "link_seconds": 86400,  # So that a link which ends has not merely expired.
            "silence_seconds": plan.silence_seconds,
            "deadline_seconds": plan.deadline_seconds,
        }

    def __enter__(self):
        with ExitStack() as stack:
            stack.enter_context(self.store)
            supervisor = Supervisor(self.folder)
            self.processes = supervisor.children
            stack.callback(supervisor.stop, self.processes, grace_seconds=0)
            self._start(supervisor)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _start(self, supervisor):
        self.broker.command(0)  # The first node makes the cluster's id, which the others need.
        with ThreadPoolExecutor() as pool:
            for node, command in enumerate(pool.map(self.broker.command, range(self.plan.brokers))):
                supervisor.start(Child(f"kafka-{node}", command))
        for service in PIPELINE:
            for replica in replicas(service):
                supervisor.start(self._child(service, replica))
        self.until_all_are_up()
        asyncio.run(seed_demo(Settings(**self._settings), new_token(), self.operator_token))
        with self.operator() as operator:
            added = [operator.add_merchant(MerchantSettings(name)) for name in MERCHANTS]
        self.tokens = {merchant.name: merchant.token for merchant in added}

    def _child(self, service, replica):
        settings = self._settings | {"port": self._ports.get(replica, 0)}
        normal = service_child(service, settings, self._ready_file(replica))
        hooks = {
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "CHAOS_TRAPS": str(self.folder / "traps"),
            "CHAOS_REPLICA": replica,
            "CHAOS_SABOTAGE": self.plan.sabotage,
        }
        command = [sys.executable, "-m", "tests.chaos.entry", "serve", service]
        return Child(replica, command, normal.env | hooks)

    def _ready_file(self, replica):
        return self.folder / "run" / f"{replica}.ready"

    def is_up(self, replica):
        """Whether the process that runs now has said that it is ready."""
        try:
            started = self.processes[replica].pid_file.stat().st_mtime
            return self._ready_file(replica).stat().st_mtime > started
        except FileNotFoundError:
            return False

    def until_all_are_up(self):
        names = [replica for service in PIPELINE for replica in replicas(service)]
        self.until("every service is up", lambda: all(map(self.is_up, names)), seconds=600)

    def until(self, what, find, seconds=None):
        deadline = time.monotonic() + (seconds or self.plan.patience_seconds)
        while not (found := find()):
            if time.monotonic() > deadline or self.ending.wait(0.1):
                raise StalledError(f"gave up waiting until {what}")
        return found

    def operator(self):
        return Operator(self.urls[0], self.operator_token)

    def command(self, *arguments):
        access = {"PAGELINE_URL": self.urls[0], "PAGELINE_OPERATOR_TOKEN": self.operator_token}
        return subprocess.run(
            [*PAGELINE, *arguments],
            env=os.environ | access,
            capture_output=True,
            text=True,
            timeout=900,
        )

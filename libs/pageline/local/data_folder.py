"""The folder that holds one stack's data, secrets and logs."""

import base64
import fcntl
import json
import os
import secrets
import shlex
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pageline.errors import SetupError
from pageline.local.ports import LOOPBACK, kept_port
from pageline.storage.private_files import write_private

# The children of a stack that was just killed hold the lock for a moment longer.
_LOCK_WAIT_SECONDS = 2


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.kafka = self.path / "kafka"
        self.objects = self.path / "objects"
        self.state = self.path / "state"
        self.key_file = self.path / "master.key"
        self.port_file = self.path / "http.port"
        self.retention_pause = self.path / "retention.paused"
        self.client_env = self.path / "client.env"

    def ready_file(self, service: str) -> Path:
        return self.path / "run" / f"{service}.ready"

    @contextmanager
    def claimed(self) -> Iterator[int]:
        """Make the folder private, lock it and clear the last run's traces. Yields the lock."""
        with self.locked() as lock:
            for trace in (self.client_env, *self.path.glob("run/*.pid")):
                trace.unlink(missing_ok=True)
            for trace in self.path.glob("run/*.ready"):
                trace.unlink()
            yield lock

    @contextmanager
    def locked(self) -> Iterator[int]:
        lock = self._open_lock()
        try:
            self._wait_for(lock)
            yield lock
        finally:
            os.close(lock)

    def master_key(self) -> str:
        """One line. During a rotation, the new key and then the old one."""
        file = self.key_file
        if not file.exists() and any(p.exists() for p in (self.kafka, self.objects, self.state)):
            raise SetupError(
                f"{file} is missing, and the data beside it cannot be read without it. "
                "Restore it from a backup, or start in an empty folder."
            )
        return self.kept(file.name, _new_master_key)

    def begin_rotation(self) -> None:
        """Put a new master key before the old one, unless an unfinished rotation already has."""
        if len(keys := self.master_key().split()) == 1:
            write_private(self.key_file, f"{_new_master_key()}\n{keys[0]}\n")

    def end_rotation(self) -> None:
        write_private(self.key_file, f"{self.master_key().split()[0]}\n")

    def store(self, configured: str | None) -> str:
        """The configured store if it is on S3, or else this folder's own. It may never change."""
        bucket = configured if configured and configured.startswith("s3://") else None
        wanted = bucket.rstrip("/") if bucket else "a local folder"
        if (used := self.kept("store", lambda: wanted)) != wanted:
            raise SetupError(
                f"The jobs in {self.path} have their objects in {used}, not in {wanted}. "
                "Set PAGELINE_STORE as it was, or start in an empty folder."
            )
        return bucket or str(self.objects)

    def kept(self, name: str, make: Callable[[], str]) -> str:
        """A value that is made on first use, and read from its private file ever after."""
        file = self.path / name
        if not file.exists():
            write_private(file, f"{make()}\n")
        if value := file.read_text(encoding="utf-8").strip():
            return value
        raise SetupError(f"{file} is empty. Restore it from a backup.")

    def metrics_ports(self, services: Iterable[str]) -> dict[str, int]:
        """Pick a port for each service, and list them in a file for Prometheus."""
        (self.path / "run").mkdir(exist_ok=True)
        ports = {name: kept_port(self.path / "run" / f"{name}.port") for name in services}
        targets = [
            {"targets": [f"{LOOPBACK}:{port}"], "labels": {"service": name}}
            for name, port in ports.items()
        ]
        write_private(self.path / "targets.json", json.dumps(targets, indent=2))
        return ports

    def write_client_env(self, variables: Mapping[str, str]) -> None:
        lines = (f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
        write_private(self.client_env, "".join(lines))

    def _open_lock(self) -> int:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.path.stat().st_mode & stat.S_ISVTX:
                raise SetupError(f"{self.path} is shared between users. Name a folder inside it.")
            self.path.chmod(0o700)
            return os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise SetupError(f"Cannot keep data in {self.path}: {error.strerror}.") from None

    def _wait_for(self, lock: int) -> None:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while time.monotonic() < deadline:
            try:
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.05)
        raise SetupError(f"Another `pageline up` is using {self.path}. Stop it first.")


def _new_master_key() -> str:
    return base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()

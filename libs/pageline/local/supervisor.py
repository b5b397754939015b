"""Keep named child processes running, with bounded logs, and leave none behind."""

import logging
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO, Self

log = logging.getLogger(__name__)

LOG_BYTES = 4 * 1024 * 1024
_LINE_BYTES = 64 * 1024
_FIRST_DELAY_SECONDS = 0.25
_LONGEST_DELAY_SECONDS = 15.0
_HEALTHY_AFTER_SECONDS = 10.0

# Leads each child's process group. Its input ends when the supervisor dies, even by SIGKILL, and
# it then kills the group: the child, and whatever the child started.
_TETHER = ["/bin/sh", "-c", "read -r _; kill -s KILL 0"]


@dataclass(frozen=True)
class Child:
    name: str
    command: Sequence[str]
    env: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Exit:
    status: int
    last_line: str


class Supervised:
    """One child, started again whenever it ends."""

    def __init__(self, child: Child, folder: Path, locks: Sequence[int]) -> None:
        self.child = child
        self.log_file = folder / "logs" / f"{child.name}.log"
        self.pid_file = folder / "run" / f"{child.name}.pid"
        self.exits = 0
        self.last_exit: Exit | None = None
        self._locks = locks
        self._last_line = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._spawning = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_running, daemon=True)
        self._thread.start()

    def send_signal(self, number: int) -> None:
        with self._spawning:
            if self._process:
                self._process.send_signal(number)

    def ask_to_stop(self) -> None:
        self._stopping.set()
        self.send_signal(signal.SIGTERM)

    def wait_until_stopped(self, deadline: float) -> None:
        """Kill the child if it still runs at `deadline`, on the monotonic clock."""
        self._thread.join(max(0, deadline - time.monotonic()))
        self.send_signal(signal.SIGKILL)
        self._thread.join()

    def _keep_running(self) -> None:
        delay = _FIRST_DELAY_SECONDS
        while True:
            started = time.monotonic()
            try:
                status = self._run_once()
            except OSError as error:
                status, self._last_line = 127, str(error)
            if self._stopping.is_set():
                return
            self.last_exit = Exit(status, self._last_line)
            self.exits += 1
            if time.monotonic() - started > _HEALTHY_AFTER_SECONDS:
                delay = _FIRST_DELAY_SECONDS
            if self._stopping.wait(delay):
                return
            log.warning(
                "%s ended with status %d and is starting again. Its log is %s",
                self.child.name,
                status,
                self.log_file,
            )
            delay = min(delay * 2, _LONGEST_DELAY_SECONDS)

    def _run_once(self) -> int:
        self._last_line = ""
        with subprocess.Popen(
            _TETHER, stdin=subprocess.PIPE, process_group=0, pass_fds=self._locks
        ) as tether:
            with self._spawning:
                if self._stopping.is_set():
                    return 0
                process = self._process = subprocess.Popen(
                    self.child.command,
                    env=self.child.env,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    process_group=tether.pid,
                    pass_fds=self._locks,
                )
            copier = threading.Thread(target=self._copy_to_log, args=[process.stdout], daemon=True)
            copier.start()
            with suppress(OSError):  # A full disk is no reason to end the child.
                self.pid_file.write_text(f"{process.pid}\n")
            status = process.wait()
            self.pid_file.unlink(missing_ok=True)
            os.killpg(tether.pid, signal.SIGKILL)
        copier.join(timeout=2)
        return status

    def _copy_to_log(self, output: IO[bytes]) -> None:
        file = RotatingFileHandler(
            self.log_file, maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8", delay=True
        )
        with output:
            while line := output.readline(_LINE_BYTES):
                text = line.decode(errors="replace").rstrip()
                self._last_line = text or self._last_line
                file.emit(logging.makeLogRecord({"msg": text}))
        file.close()


class Supervisor:
    """Runs children, with `logs/NAME.log` and `run/NAME.pid` for each under `folder`.

    Children inherit the descriptors in `locks`, so those stay held until the last child is gone.
    """

    def __init__(self, folder: Path, locks: Sequence[int] = ()) -> None:
        self._folder = folder
        self._locks = locks
        self.children: dict[str, Supervised] = {}
        for name in ("logs", "run"):
            (folder / name).mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(self.children)

    def start(self, child: Child) -> Supervised:
        self.children[child.name] = Supervised(child, self._folder, self._locks)
        return self.children[child.name]

    def stop(self, names: Iterable[str], grace_seconds: float = 30) -> None:
        """Send SIGTERM to these children together, and kill any that outlast the grace."""
        stopping = [self.children.pop(name) for name in list(names)]
        deadline = time.monotonic() + grace_seconds
        for process in stopping:
            process.ask_to_stop()
        for process in stopping:
            process.wait_until_stopped(deadline)

"""The program that a worker process runs: confine itself, then answer one call at a time."""

import errno
import os
import pickle
import resource
import shutil
import signal
import socket
import sys
import traceback
from pathlib import Path

from pageline.errors import (
    JobError,
    OutageError,
    Reason,
    RejectError,
    RetryError,
    ReviewError,
    SetupError,
)
from pageline.storage.scratch import BRAND_FONTS, remove
from pageline.workers.protocol import LENGTH, RECEIVED, frame


def main(descriptor: int, memory_bytes: int, file_bytes: int, niceness: int) -> None:
    channel = socket.socket(fileno=descriptor)
    channel.set_inheritable(False)
    _confine(memory_bytes, file_bytes, niceness)
    _start_guard(channel)
    with channel.makefile("rb") as calls:
        while header := calls.read(LENGTH.size):
            channel.sendall(RECEIVED)
            channel.sendall(_answer(calls.read(*LENGTH.unpack(header))))


def _confine(memory_bytes: int, file_bytes: int, niceness: int) -> None:
    os.umask(0o077)
    os.nice(niceness)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _limit(resource.RLIMIT_FSIZE, file_bytes)
    if sys.platform == "linux":
        # Not RLIMIT_AS: inference runtimes reserve far more address space than they use.
        _limit(resource.RLIMIT_DATA, memory_bytes)


def _limit(kind: int, size: int) -> None:
    _, ceiling = resource.getrlimit(kind)
    cap = size if ceiling == resource.RLIM_INFINITY else min(size, ceiling)
    resource.setrlimit(kind, (cap, cap))


def _start_guard(channel: socket.socket) -> None:
    """End this process group once standard input closes, which it does however the pool dies.

    The guard is a process, because a thread cannot run while a stuck parser holds the GIL.
    """
    worker = os.getpid()
    if os.fork():
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        return
    try:
        channel.close()
        os.read(0, 1)
        os.setpgid(0, 0)
        os.killpg(worker, signal.SIGKILL)
    finally:
        shutil.rmtree(os.environ["TMPDIR"], ignore_errors=True)
        os._exit(0)


def _answer(request: bytes) -> bytes:
    try:
        return frame((pickle.loads(request)(), None, _peak_bytes()))
    except Exception as error:
        return frame((None, _without_content(error), _peak_bytes()))
    finally:
        # What a library left behind must not wait for the worker's end.
        for entry in Path(os.environ["TMPDIR"]).glob("*"):
            if not entry.name.startswith(BRAND_FONTS):
                remove(entry)


def _peak_bytes() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # There, that figure starts at the parent's peak.
    return 1024 * int(Path("/proc/self/status").read_bytes().partition(b"VmHWM:")[2].split()[0])


def _without_content(error: Exception) -> Exception:
    """Name the reaction that an error asks for. A parser's message may quote the document."""
    match error:
        case JobError() | OutageError() | SetupError():
            return error
        case MemoryError() | OSError(errno=errno.ENOMEM):
            return RetryError(Reason.OUT_OF_MEMORY)
        case OSError(errno=errno.EFBIG):
            return RejectError(
                Reason.TOO_LARGE, "it needs more temporary space than a job may have"
            )
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return OutageError("The disk that holds temporary files is full.")
    *_, (where, line) = traceback.walk_tb(error.__traceback__)
    file = Path(where.f_code.co_filename).name
    return ReviewError(Reason.INTERNAL_ERROR, f"{type(error).__name__} at {file}:{line}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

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

from pageline.errors import JobError, OutageError, Reason, RetryError, ReviewError, SetupError
from pageline.workers.protocol import LENGTH, RECEIVED, frame


def main(descriptor: int, memory_bytes: int, niceness: int) -> None:
    channel = socket.socket(fileno=descriptor)
    channel.set_inheritable(False)
    _confine(memory_bytes, niceness)
    _start_guard(channel)
    with channel.makefile("rb") as calls:
        while header := calls.read(LENGTH.size):
            channel.sendall(RECEIVED)
            channel.sendall(_answer(calls.read(*LENGTH.unpack(header))))


def _confine(memory_bytes: int, niceness: int) -> None:
    os.umask(0o077)
    os.nice(niceness)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        # Not RLIMIT_AS: inference runtimes reserve far more address space than they use.
        _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
        cap = memory_bytes if ceiling == resource.RLIM_INFINITY else min(memory_bytes, ceiling)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))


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


def _peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _without_content(error: Exception) -> Exception:
    """Name the reaction that an error asks for. A parser's message may quote the document."""
    match error:
        case JobError() | OutageError() | SetupError():
            return error
        case MemoryError() | OSError(errno=errno.ENOMEM):
            return RetryError(Reason.OUT_OF_MEMORY)
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return OutageError("The disk that holds temporary files is full.")
    *_, (where, line) = traceback.walk_tb(error.__traceback__)
    file = Path(where.f_code.co_filename).name
    return ReviewError(Reason.INTERNAL_ERROR, f"{type(error).__name__} at {file}:{line}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

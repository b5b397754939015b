"""One child process, as the pool sees it."""

import asyncio
import os
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from pageline.storage.scratch import work_folder
from pageline.workers.protocol import LENGTH, RECEIVED, Outcome

# Only these prefixes are inherited, so no secret reaches a parser, whatever its name.
INHERITED = (
    *("PATH", "HOME", "LANG", "LC_", "TZ", "XDG_", "PYTHON", "LD_", "DYLD_"),
    *("TESSDATA_", "FONTCONFIG_", "ONEDNN_", "OV_CPU_MAX_ISA"),
)
FIXED = {
    "OMP_NUM_THREADS": "1",
    "OMP_THREAD_LIMIT": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # glibc then keeps a page's buffers for the next, which saves thousands of page faults.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(96 * 2**20),
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}


class GoneError(Exception):
    """The child was dead before it began the call."""


class WorkerProcess:
    """A fresh interpreter in a process group of its own, out of reach of Ctrl-C."""

    def __init__(
        self,
        scratch: Path,
        memory_bytes: int,
        file_bytes: int,
        variables: dict[str, str],
        niceness: int,
    ) -> None:
        self._cleanup = ExitStack()
        folder = self._cleanup.enter_context(work_folder(scratch.absolute(), "worker-"))
        self._channel, theirs = socket.socketpair()
        self._channel.setblocking(False)
        arguments = map(str, (theirs.fileno(), memory_bytes, file_bytes, niceness))
        environment = {key: value for key, value in os.environ.items() if key.startswith(INHERITED)}
        own = {
            "TMPDIR": str(folder),
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "pageline.workers.child", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment | FIXED | variables | own,
                pass_fds=[theirs.fileno()],
                # Not a session: Linux shares time equally between those, whatever their niceness.
                process_group=0,
            )

    async def exchange(self, request: bytes) -> Outcome:
        """Run one call. Raises ConnectionError if the child dies during it.

        After any exception, cancellation included, the child is of no more use: kill it.
        """
        try:
            await asyncio.get_running_loop().sock_sendall(self._channel, request)
            await self._receive(len(RECEIVED))
        except ConnectionError:
            raise GoneError from None
        (length,) = LENGTH.unpack(await self._receive(LENGTH.size))
        outcome: Outcome = pickle.loads(await self._receive(length))
        return outcome

    def kill(self) -> None:
        """End the child and all that it started, and delete their temporary files.

        This blocks for the moment that takes, so that a cancellation cannot leave it half done.
        """
        # macOS answers EPERM for a group that holds only dead processes.
        with self._process, self._channel, suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._cleanup.close()

    async def _receive(self, length: int) -> bytearray:
        received = bytearray(length)
        rest = memoryview(received)
        while rest:
            count = await asyncio.get_running_loop().sock_recv_into(self._channel, rest)
            if not count:
                raise ConnectionResetError
            rest = rest[count:]
        return received

"""A pool of warm child processes, each with a time cap and a memory cap."""

import asyncio
import errno
import math
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import ParamSpec, Self, TypeVar, cast

from pageline.errors import OutageError, Reason, RetryError
from pageline.workers.process import GoneError, WorkerProcess
from pageline.workers.protocol import Call, frame
from pageline.workers.turns import Claim, Turns

__all__ = ["Call", "Claim", "WorkerPool"]

P = ParamSpec("P")
T = TypeVar("T")

START_SECONDS = 300
_SHARED_NICENESS = 10
_FORGETTING = 0.9


class WorkerPool:
    """Runs importable functions in `size` children, one call each.

    `reserved` more children take only urgent calls. The others then run at a low priority, so that
    they use every idle core and still give way at once.

    Entering returns once every child has run `warm_up`, and raises what that raised. A child that
    is lost is replaced when a call next needs one. Leaving kills them all.
    """

    def __init__(
        self,
        size: int,
        *,
        timeout: float,
        memory_bytes: int,
        scratch: Path,
        file_bytes: int = sys.maxsize,
        reserved: int = 0,
        budget_bytes: float = math.inf,
        variables: Mapping[str, str] | None = None,
        warm_up: Call | None = None,
        recycle_bytes: int | None = None,
    ) -> None:
        """With `recycle_bytes`, a child that has grown past it is replaced, and each call claims
        at least the memory that children have lately been seen to use.
        """
        self._recycle_bytes = recycle_bytes
        self._measured_bytes = 0
        self._sizes = {False: size, True: reserved}
        self._timeout = timeout
        self._scratch = scratch
        self._spawn = partial(
            WorkerProcess, scratch, memory_bytes, file_bytes, dict(variables or {})
        )
        self._warm_up = frame(warm_up or os.getpid)
        self._turns = Turns(size, reserved, budget_bytes)
        self._idle: dict[bool, list[WorkerProcess]] = {False: [], True: []}
        self._calls: set[asyncio.Task[object]] = set()
        self._open = False

    async def __aenter__(self) -> Self:
        self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            async with asyncio.TaskGroup() as starts:
                for reserved, size in self._sizes.items():
                    for _ in range(size):
                        starts.create_task(self._add_idle(reserved))
        except BaseException as error:
            await self.__aexit__()
            if isinstance(error, ExceptionGroup):
                raise error.exceptions[0] from None
            raise
        self._open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open = False
        for call in self._calls:
            call.cancel()
        try:
            await asyncio.gather(*self._calls, return_exceptions=True)
        finally:
            for idle in self._idle.values():
                while idle:
                    idle.pop().kill()

    async def call(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Return the function's result, or raise a JobError or an OutageError.

        The time cap starts when a child takes the call. Cancelling kills that child.
        """
        return await self.run(partial(function, *args, **kwargs), Claim())

    async def run(self, call: Callable[[], T], claim: Claim, seconds: float | None = None) -> T:
        """As `call`, with a claim and a time cap of its own."""
        if not self._open:
            raise RuntimeError("The worker pool is not open.")
        running = asyncio.create_task(self._take_turn(call, claim, seconds or self._timeout))
        self._calls.add(running)
        running.add_done_callback(self._calls.discard)
        return cast(T, await running)

    async def _take_turn(self, call: Call, claim: Claim, seconds: float) -> object:
        claim = claim._replace(memory_bytes=max(claim.memory_bytes, self._measured_bytes))
        async with self._turns.take(claim) as reserved:
            request, idle = frame(call), self._idle[reserved]
            while True:
                if not idle:
                    await self._add_idle(reserved)
                try:
                    return await self._run(idle.pop(), idle, request, seconds)
                except GoneError:
                    continue

    async def _add_idle(self, reserved: bool) -> None:
        try:
            worker = self._spawn(_SHARED_NICENESS if self._sizes[True] and not reserved else 0)
        except OSError as error:
            code = errno.errorcode.get(error.errno or 0)
            raise OutageError(f"A worker process could not start ({code}).") from None
        try:
            idle = self._idle[reserved]
            await self._run(worker, idle, self._warm_up, START_SECONDS, keep_after_error=False)
        except GoneError:
            raise OutageError("A worker process ended as it started.") from None

    async def _run(
        self,
        worker: WorkerProcess,
        idle: list[WorkerProcess],
        request: bytes,
        seconds: float,
        keep_after_error: bool = True,
    ) -> object:
        """Afterwards the worker is either idle or dead."""
        keep = False
        try:
            async with asyncio.timeout(seconds):
                result, error, peak_bytes = await worker.exchange(request)
            starved = isinstance(error, RetryError) and error.reason is Reason.OUT_OF_MEMORY
            keep = error is None or (keep_after_error and not starved)
            if self._recycle_bytes and keep_after_error:
                self._measured_bytes = max(peak_bytes, int(_FORGETTING * self._measured_bytes))
                keep &= peak_bytes <= self._recycle_bytes
        except TimeoutError:
            raise RetryError(Reason.TIMED_OUT, f"no result in {seconds:g} s") from None
        except ConnectionError:
            raise RetryError(Reason.CRASHED) from None
        finally:
            if keep:
                idle.append(worker)
            else:
                worker.kill()
        if error:
            raise error
        return result

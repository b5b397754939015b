"""A pool of warm child processes, each with a time cap and a memory cap."""

import asyncio
import errno
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import ParamSpec, Self, TypeVar, cast

from pageline.errors import OutageError, Reason, RetryError
from pageline.workers.process import GoneError, WorkerProcess
from pageline.workers.protocol import Call, frame

__all__ = ["Call", "WorkerPool"]

P = ParamSpec("P")
T = TypeVar("T")

START_SECONDS = 300


class WorkerPool:
    """Runs importable functions in `size` children, one call each, first come first served.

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
        niceness: int = 0,
        variables: Mapping[str, str] | None = None,
        warm_up: Call | None = None,
    ) -> None:
        self._size = size
        self._timeout = timeout
        self._scratch = scratch
        self._spawn = partial(WorkerProcess, scratch, memory_bytes, niceness, dict(variables or {}))
        self._warm_up = frame(warm_up or os.getpid)
        self._turns = asyncio.Semaphore(size)
        self._idle: list[WorkerProcess] = []
        self._calls: set[asyncio.Task[object]] = set()
        self._open = False

    async def __aenter__(self) -> Self:
        self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            async with asyncio.TaskGroup() as starts:
                for _ in range(self._size):
                    starts.create_task(self._add_idle())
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
            while self._idle:
                self._idle.pop().kill()

    async def call(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Return the function's result, or raise a JobError or an OutageError.

        The time cap starts when a child takes the call. Cancelling kills that child.
        """
        return await self.call_within(self._timeout, function, *args, **kwargs)

    async def call_within(
        self, seconds: float, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """As `call`, with a time cap of its own."""
        if not self._open:
            raise RuntimeError("The worker pool is not open.")
        call = asyncio.create_task(self._take_turn(partial(function, *args, **kwargs), seconds))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        return cast(T, await call)

    async def _take_turn(self, call: Call, seconds: float) -> object:
        async with self._turns:
            request = frame(call)
            while True:
                if not self._idle:
                    await self._add_idle()
                try:
                    return await self._run(self._idle.pop(), request, seconds)
                except GoneError:
                    continue

    async def _add_idle(self) -> None:
        try:
            worker = self._spawn()
        except OSError as error:
            code = errno.errorcode.get(error.errno or 0)
            raise OutageError(f"A worker process could not start ({code}).") from None
        try:
            await self._run(worker, self._warm_up, START_SECONDS, keep_after_error=False)
        except GoneError:
            raise OutageError("A worker process ended as it started.") from None

    async def _run(
        self, worker: WorkerProcess, request: bytes, seconds: float, keep_after_error: bool = True
    ) -> object:
        """Afterwards the worker is either idle or dead."""
        keep = False
        try:
            async with asyncio.timeout(seconds):
                result, error = await worker.exchange(request)
            starved = isinstance(error, RetryError) and error.reason is Reason.OUT_OF_MEMORY
            keep = error is None or (keep_after_error and not starved)
        except TimeoutError:
            raise RetryError(Reason.TIMED_OUT, f"no result in {seconds:g} s") from None
        except ConnectionError:
            raise RetryError(Reason.CRASHED) from None
        finally:
            if keep:
                self._idle.append(worker)
            else:
                worker.kill()
        if error:
            raise error
        return result

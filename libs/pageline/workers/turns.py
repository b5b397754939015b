"""Whose call gets the next worker, under a memory budget."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import NamedTuple


class Claim(NamedTuple):
    urgent: bool = False
    """May use a reserved worker."""
    memory_bytes: int = 0


@dataclass(eq=False)
class _Turn:
    claim: Claim
    reserved: bool = False
    begun: asyncio.Event = field(default_factory=asyncio.Event)


class Turns:
    """Shared workers go first come, first served, so urgent calls cannot starve the others."""

    def __init__(self, shared: int, reserved: int, budget_bytes: float) -> None:
        self._free = {False: shared, True: reserved}
        self._budget_bytes = budget_bytes
        self._used_bytes = 0
        self._waiting: list[_Turn] = []

    @asynccontextmanager
    async def take(self, claim: Claim) -> AsyncIterator[bool]:
        """Yields whether the worker is a reserved one."""
        turn = _Turn(claim)
        self._waiting.append(turn)
        self._begin_what_fits()
        try:
            await turn.begun.wait()
            yield turn.reserved
        finally:
            if turn.begun.is_set():
                self._free[turn.reserved] += 1
                self._used_bytes -= claim.memory_bytes
            else:
                self._waiting.remove(turn)
            self._begin_what_fits()

    def _begin_what_fits(self) -> None:
        blocked = False
        for turn in list(self._waiting):
            wanted = self._used_bytes + turn.claim.memory_bytes
            # A call that is larger than the whole budget runs alone.
            fits = not self._used_bytes or wanted <= self._budget_bytes
            turn.reserved = turn.claim.urgent and self._free[True] > 0
            if fits and (turn.reserved or (self._free[False] and not blocked)):
                self._waiting.remove(turn)
                self._free[turn.reserved] -= 1
                self._used_bytes = wanted
                turn.begun.set()
            else:
                blocked = True

"""Waiting for the store or the broker to come back."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from pageline.errors import OutageError
from pageline.observe import metrics

_LONGEST_PAUSE_SECONDS = 5

T = TypeVar("T")
log = logging.getLogger(__name__)


async def outlast(action: Callable[[], Awaitable[T]]) -> T:
    """Call `action` until it gets through without an OutageError."""
    pause, reported = 0.1, False
    while True:
        try:
            result = await action()
        except OutageError as error:
            if not reported:
                log.warning("outage_began", extra={"detail": str(error)})
            reported = True
            with metrics.OUTAGES.track_inprogress():
                await asyncio.sleep(random.uniform(pause / 2, pause))
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
        else:
            if reported:
                log.info("outage_ended")
            return result

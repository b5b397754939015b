"""Remove the temporary files that crashes left in this machine's working folders."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from pageline.audit.model import OPERATORS
from pageline.errors import OutageError
from pageline.jobs.facts import Fact, Noted
from pageline.jobs.model import now
from pageline.jobs.scratch import ScratchReport
from pageline.settings import Settings
from pageline.storage.scratch import file_statuses, holder_of, locked, remove
from pageline.stream.sender import Sender
from pageline.stream.topics import Message

_AT_ONCE = 50
_LONGEST_PAUSE_SECONDS = 10


def swept(count: int, what: str, actor: str) -> Fact:
    return Fact(OPERATORS, "", 0, now(), Noted("deleted", what, count=count), actor=actor)


async def sweep_files(settings: Settings, sender: Sender, own: Path, found_at_start: int) -> None:
    """Sweep this process's folder, and any beside it that has no process."""
    owed: list[Message] = [swept(found_at_start, "scratch", holder_of(own))] * bool(found_at_start)
    vouched: set[Path] = set()
    while True:
        with suppress(OSError):
            if count := _sweep(own, time.time() - settings.temporary_seconds):
                owed.append(swept(count, "scratch", holder_of(own)))
        for scratch in own.parent.glob("*/tmp"):
            with suppress(OSError, OutageError):
                await _sweep_abandoned(scratch.parent, sender, vouched)
        with suppress(OutageError):
            await sender.send(owed)
            owed = []
        await asyncio.sleep(min(settings.temporary_seconds / 4, _LONGEST_PAUSE_SECONDS))


async def _sweep_abandoned(folder: Path, sender: Sender, vouched: set[Path]) -> None:
    # Held while the report is sent, so that it cannot overtake a new owner's.
    with locked(folder) as abandoned:
        if not abandoned:
            vouched.discard(folder)
        elif folder not in vouched:
            holder, count = holder_of(folder), _sweep(folder, time.time())
            messages: list[Message] = [swept(count, "scratch", holder)] if count else []
            if empty := not any((folder / "tmp").glob("*")):
                messages.append(ScratchReport(holder, folder.name.rpartition("-")[0], now()))
            await sender.send(messages)
            if empty:
                vouched.add(folder)


def _sweep(folder: Path, before: float) -> int:
    """Remove a few of the oldest entries that are not in use, and count their files."""
    entries = sorted((entry.lstat().st_mtime, entry) for entry in (folder / "tmp").glob("*"))
    count = removed = 0
    for modified, entry in entries:
        if modified >= before or removed == _AT_ONCE:
            break
        with suppress(OSError), locked(entry) as unused:
            if unused:
                count += len(file_statuses(entry)) if entry.is_dir() else 1
                removed += 1
                remove(entry)
    return count

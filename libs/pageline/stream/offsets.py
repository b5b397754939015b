"""What a stage has fetched and finished on one partition, and so what it may commit.

A commit carries a note for the partition's next owner. The note says whether this owner left in
good order, and how often the first unfinished record has already taken a whole service down.
"""

from collections import deque
from collections.abc import Iterable

from pageline.stream.cluster import Record

_LEFT_CLEANLY = "clean"
_BUSY = "busy"
_ALONE = "alone:"


class PartitionWork:
    def __init__(self, committed: int, note: str, end: int, suspects: int) -> None:
        """Up to `suspects` records below `end` run alone unless the last owner left cleanly."""
        self.waiting: deque[Record] = deque()
        self.next_offset = committed
        self.committed = committed, note
        self._unfinished: dict[int, None] = {}
        self._suspects = suspects if note.startswith((_BUSY, _ALONE)) else 0
        self._suspects_below = end
        crashes = int(note.removeprefix(_ALONE)) if note.startswith(_ALONE) else 0
        self._runs_alone = {committed: crashes} if crashes else {}
        self._alone: int | None = None

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            if record.offset >= self.next_offset:
                self.waiting.append(record)
                self._unfinished[record.offset] = None
                self.next_offset = record.offset + 1

    def take(self, record: Record) -> None:
        del self.waiting[next(at for at, one in enumerate(self.waiting) if one is record)]

    @property
    def next_is_suspect(self) -> bool:
        return bool(self.waiting) and self._is_suspect(self.waiting[0].offset)

    def _is_suspect(self, offset: int) -> bool:
        return self._suspects > 0 and offset < self._suspects_below

    def begin_alone(self, record: Record) -> int:
        """Count a run of a suspect. Returns how many earlier ones never came back."""
        crashes = self._runs_alone.get(record.offset, 0)
        self._runs_alone[record.offset] = crashes + 1
        self._alone = record.offset
        return crashes

    def finish(self, record: Record) -> None:
        del self._unfinished[record.offset]
        if self._runs_alone.pop(record.offset, None):
            self._suspects -= 1

    @property
    def marked_busy(self) -> bool:
        return self.committed[1].startswith((_BUSY, _ALONE))

    def to_commit(self, *, leaving: bool = False) -> tuple[int, str]:
        """The lowest unfinished offset, and the note."""
        offset = next(iter(self._unfinished), self.next_offset)
        # A run that is still going when its owner leaves in good order is no crash.
        if crashes := self._runs_alone.get(offset, 0) - (leaving and offset == self._alone):
            return offset, f"{_ALONE}{crashes}"
        return offset, _LEFT_CLEANLY if leaving and not self._is_suspect(offset) else _BUSY

"""What `pageline top` draws. The most urgent comes first, as a short terminal cuts off the rest."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from pageline.api.figures import Figures
from pageline.api.operations import LaneStatus, Overview
from pageline.merchants.model import Mode

_BAD, _NOTABLE = "bold red", "yellow"
_BAR_CELLS = 20
_MOST_ROWS = 6


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def queue_parts(overview: Overview) -> Iterator[RenderableType]:
    yield _table(("LANE", "OLDEST", "LIMIT", "", "JOBS", "PAGES"), map(_lane, overview.lanes))
    if overview.batch_admission_open:
        yield Text("Batch admission is open.\n")
    else:
        yield Text("Batch admission is CLOSED: new batch uploads are put off.\n", _BAD)
    yield _table(
        ("STAGE", "MODE", "OLDEST", "JOBS", "PAGES", "TASKS"),
        (
            (s.stage, _mode(s.mode, s.alert), duration(s.oldest_seconds), s.jobs, s.pages, s.tasks)
            for s in overview.stages
        ),
    )
    yield _partitions(overview)
    dead = sorted(overview.dead_letters.items(), key=lambda item: -item[1])
    listed = ", ".join(f"{count} {reason}" for reason, count in dead)
    yield Text(f"Dead letters: {listed or 'none'}\n", _NOTABLE if dead else "")


def monitor_parts(figures: Figures | None, overview: Overview) -> Iterator[RenderableType]:
    if figures is None or figures.updated_at is None:
        yield Text("The monitor has no figures.", _NOTABLE)
        return
    if figures.stale:
        yield Text(f"The monitor is STALE since {figures.updated_at:%Y-%m-%d %H:%M:%S %Z}.", _BAD)
    target = overview.target_pages_per_minute
    yield Text(f"Pages a minute: {figures.pages_per_minute:.1f} (target {target:g})")
    burn = ", ".join(f"{one.rate or 0:.1f} over {one.window}" for one in figures.burn)
    overspent = any((one.rate or 0) > 1 for one in figures.burn)
    yield Text(f"Freshness budget burn: {burn}\n", _BAD if overspent else "")
    yield _table(
        ("LAST 5 MINUTES", "TASKS", "MEAN WAIT", "MEAN COMPUTE"),
        (
            (one.stage, one.tasks, f"{one.wait_seconds:.2f}s", f"{one.compute_seconds:.2f}s")
            for one in figures.stages
        ),
    )
    yield _table(
        ("LAST HOUR", "READY", "FAILED", "REJECTED"),
        (
            (one.recipe, one.ready, one.failed, f"{one.rejected} ({one.rejection_ratio:.0%})")
            for one in figures.recipes[:_MOST_ROWS]
        ),
    )


def _lane(lane: LaneStatus) -> Sequence[object]:
    oldest, limit = lane.oldest_seconds, lane.threshold_seconds
    filled = min(_BAR_CELLS, int(_BAR_CELLS * oldest / limit))
    bar = Text(("#" * filled).ljust(_BAR_CELLS, "."), _NOTABLE if oldest > limit / 2 else "green")
    if oldest > limit:
        bar = Text("TOO OLD ".ljust(_BAR_CELLS, "#"), _BAD)
    return lane.lane, duration(oldest), duration(limit), bar, lane.jobs, lane.pages


def _partitions(overview: Overview) -> RenderableType:
    """Those that are held, then the oldest. Idle ones are left out."""
    busy = [one for one in overview.partitions if one.jobs or one.mode is not Mode.RUNNING]
    if not busy:
        return Text("Every partition is idle.\n")
    busy.sort(key=lambda one: (one.mode is Mode.RUNNING, -one.oldest_seconds))
    rows: list[Sequence[object]] = [
        (p.partition, _mode(p.mode), duration(p.oldest_seconds), p.pages, p.busiest_merchant or "-")
        for p in busy[:_MOST_ROWS]
    ]
    if len(busy) > _MOST_ROWS:
        rows.append([f"{len(busy) - _MOST_ROWS} more"])
    return _table(("PARTITION", "MODE", "OLDEST", "PAGES", "BUSIEST MERCHANT"), rows)


def _mode(mode: Mode, alert: str | None = None) -> Text:
    if alert:
        return Text(f"{mode}: {alert}", _BAD)
    return Text(mode, "" if mode is Mode.RUNNING else _NOTABLE)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> RenderableType:
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(str(cell)) for cell in row))
    return Padding(table, (0, 0, 1, 0), expand=False)

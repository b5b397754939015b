"""What each lane, stage and partition is doing."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from pageline.api.operations import LaneStatus, Overview, PartitionStatus, QueueStatus, StageStatus
from pageline.jobs.model import Lane, Stage
from pageline.runtime import Runtime
from pageline.services.intake.gate import Gate
from pageline.stream.backlog import Backlog, Queue
from pageline.stream.job_index import JobIndex
from pageline.stream.topics import merchant_partition

_BUSIEST = """
SELECT merchant FROM jobs WHERE open AND partition = ? AND NOT ended
GROUP BY merchant ORDER BY sum(pages_left) DESC LIMIT 1
"""
_DEAD = "SELECT reason, count(*) FROM jobs WHERE dead_at IS NOT NULL GROUP BY reason"


def overview(runtime: Runtime, index: JobIndex, backlog: Backlog, gate: Gate) -> Overview:
    config, settings, queues = runtime.config, runtime.settings, backlog.refresh()
    tasks: Counter[Stage | int] = Counter()
    for job in index.select("leased"):
        for lease in job.progress.leases:
            tasks.update((lease.stage, merchant_partition(job.merchant, settings.partitions)))

    def summed(wanted: Callable[[Queue], bool]) -> dict[str, Any]:
        return _summed(filter(wanted, queues))

    def stage_status(stage: Stage) -> StageStatus:
        alert = control.alert if (control := config.control(stage)) else None
        waiting = summed(lambda queue: queue.stage is stage)
        return StageStatus(stage, config.mode(stage), alert, tasks[stage], **waiting)

    def partition_status(number: int) -> PartitionStatus:
        waiting = summed(lambda queue: queue.partition == number)
        busiest = next((name for (name,) in index.query(_BUSIEST, number)), None)
        mode = config.mode(number)
        return PartitionStatus(number, mode, tasks[number], **waiting, busiest_merchant=busiest)

    def lane_status(lane: Lane) -> LaneStatus:
        waiting = summed(lambda queue: queue.lane is lane)
        return LaneStatus(lane, threshold_seconds=settings.oldest_seconds(lane), **waiting)

    def queue_status(place: tuple[Lane, Stage, int]) -> QueueStatus:
        return QueueStatus(*place, **summed(lambda queue: queue[:3] == place))

    return Overview(
        stages=list(map(stage_status, Stage)),
        partitions=list(map(partition_status, range(settings.partitions))),
        lanes=list(map(lane_status, Lane)),
        queues=list(map(queue_status, sorted({queue[:3] for queue in queues}))),
        batch_admission_open=gate.is_open,
        target_pages_per_minute=settings.target_pages_per_minute,
        dead_letters=dict(index.query(_DEAD)),
    )


def _summed(queues: Iterable[Queue]) -> dict[str, Any]:
    queues = list(queues)
    return {
        "jobs": sum(queue.jobs for queue in queues),
        "pages": sum(queue.pages for queue in queues),
        "oldest_seconds": round(max((queue.age for queue in queues), default=0), 1),
    }

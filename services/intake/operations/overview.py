"""What each stage and partition is doing."""

from collections import Counter

from pageline.api.operations import Overview, PartitionStatus, StageStatus
from pageline.jobs.model import Stage, now
from pageline.runtime import Runtime
from pageline.stream.job_index import JobIndex
from pageline.stream.topics import merchant_partition

_BACKLOG = """
SELECT count(*), min(opened_at), merchant FROM jobs
WHERE open AND partition = ? AND state NOT IN ('ready', 'rejected', 'failed')
GROUP BY merchant ORDER BY sum(pages_left) DESC
"""


def overview(runtime: Runtime, index: JobIndex) -> Overview:
    config, partitions = runtime.config, runtime.settings.partitions
    tasks: Counter[Stage | int] = Counter()
    for job in index.select("leased"):
        for lease in job.progress.leases:
            tasks.update((lease.stage, merchant_partition(job.merchant, partitions)))

    def stage_status(stage: Stage) -> StageStatus:
        control = config.control(stage)
        return StageStatus(
            stage, config.mode(stage), control.alert if control else None, tasks[stage]
        )

    def partition_status(number: int) -> PartitionStatus:
        rows = index.query(_BACKLOG, number)
        moment = now().timestamp()
        return PartitionStatus(
            partition=number,
            mode=config.mode(number),
            tasks=tasks[number],
            jobs=sum(row[0] for row in rows),
            oldest_seconds=round(moment - min((row[1] for row in rows), default=moment), 1),
            busiest_merchant=rows[0][2] if rows else None,
        )

    return Overview(list(map(stage_status, Stage)), list(map(partition_status, range(partitions))))

"""The topics, and the topic, partition and key of each message."""

from functools import lru_cache
from typing import NamedTuple

from aiokafka.partitioner import murmur2

from pageline.audit.model import AuditRecord
from pageline.batches.model import Batch
from pageline.jobs.events import DeadLetter, ReadyEvent, Receipt
from pageline.jobs.facts import Fact
from pageline.jobs.model import WORK_STAGES, Job, Lane, Stage
from pageline.jobs.scratch import ScratchReport
from pageline.jobs.tasks import Task
from pageline.merchants.model import ConfigEntry
from pageline.settings import Settings, load_settings
from pageline.stream.cluster import Record

PREFIX = load_settings().topic_prefix
"""Of every topic, consumer group and transactional id. A process serves one installation."""

INTAKE = f"{PREFIX}intake"
RECEIPTS = f"{PREFIX}receipts"
READY = f"{PREFIX}ready"
DEAD_LETTER = f"{PREFIX}dead-letter"
JOB_STATE = f"{PREFIX}job-state"
FACTS = f"{PREFIX}facts"
CONFIG = f"{PREFIX}config"
AUDIT = f"{PREFIX}audit"
BATCHES = f"{PREFIX}batches"
SCRATCH = f"{PREFIX}scratch"
FIGURES = f"{PREFIX}figures"
TALLIES = f"{PREFIX}monitor-tallies"

REPLAY_HEADER = "pageline-replay-of"

Message = (
    AuditRecord
    | Batch
    | ScratchReport
    | Fact
    | Task
    | Job
    | ReadyEvent
    | DeadLetter
    | Receipt
    | ConfigEntry
)

PUBLIC_OUTPUTS: dict[str, type[Message]] = {
    RECEIPTS: Receipt,
    READY: ReadyEvent,
    DEAD_LETTER: DeadLetter,
    JOB_STATE: Job,
    AUDIT: AuditRecord,
}

_DAY_MS = 24 * 60 * 60 * 1000
_COMPACTED = {"cleanup.policy": "compact", "min.compaction.lag.ms": str(7 * _DAY_MS)}
_HOURLY_SEGMENTS = {"segment.ms": str(_DAY_MS // 24)}
_BY_JOB = {Fact: FACTS, Job: JOB_STATE, ReadyEvent: READY, DeadLetter: DEAD_LETTER}


def work_topic(stage: Stage, lane: Lane) -> str:
    return f"{PREFIX}{stage}.{lane}"


def group_id(service: str) -> str:
    return f"{PREFIX}{service}"


def is_replayed(record: Record) -> bool:
    return any(name == REPLAY_HEADER for name, _ in record.headers)


def _kept_for(days: int | None) -> dict[str, str]:
    return {"cleanup.policy": "delete", "retention.ms": str(days * _DAY_MS if days else -1)}


TOPIC_CONFIGS = {
    # An event's wait counts as queue age, so it must not depend on upstream's clock.
    INTAKE: _kept_for(30) | {"message.timestamp.type": "LogAppendTime"},
    RECEIPTS: _kept_for(30),
    READY: _COMPACTED,
    DEAD_LETTER: _kept_for(None),
    JOB_STATE: _COMPACTED,
    # A fact that expired unread would be a lost job. An expired task is simply sent again.
    FACTS: _kept_for(None),
    CONFIG: _COMPACTED,
    AUDIT: _kept_for(None),
    BATCHES: _COMPACTED,
    # Kafka cleans only closed segments, and these small topics would take long to fill one.
    SCRATCH: {"cleanup.policy": "compact"} | _HOURLY_SEGMENTS,
    FIGURES: _kept_for(1) | _HOURLY_SEGMENTS,
    TALLIES: {"cleanup.policy": "compact"} | _HOURLY_SEGMENTS,
    **{work_topic(stage, lane): _kept_for(7) for stage in WORK_STAGES for lane in Lane},
}


def full_name(topic: str) -> str:
    """Operators may leave out the prefix."""
    return topic if topic in TOPIC_CONFIGS else PREFIX + topic


class Address(NamedTuple):
    topic: str
    partition: int
    key: str


@lru_cache(maxsize=4096)
def merchant_partition(merchant: str, partitions: int) -> int:
    """Where Java's default partitioner puts a record whose key is the merchant's name."""
    return int(murmur2(merchant.encode()) & 0x7FFFFFFF) % partitions


def address(message: Message, settings: Settings) -> Address:
    if isinstance(message, ConfigEntry):
        return Address(CONFIG, 0, message.body.key)
    if isinstance(message, ScratchReport):
        return Address(SCRATCH, 0, message.holder)
    merchant = message.merchant or ""
    partition = merchant_partition(merchant, settings.partitions)
    if isinstance(message, AuditRecord):
        return Address(AUDIT, partition, merchant)
    if isinstance(message, Batch):
        return Address(BATCHES, partition, f"{merchant}/{message.batch_id}")
    if isinstance(message, Receipt):
        return Address(RECEIPTS, partition, f"{merchant}/{message.event_id or ''}")
    key = f"{merchant}/{message.job_id or ''}"
    if isinstance(message, Task):
        step = (int(message.job_id[:8], 16) + message.first_page) % (
            settings.spread or settings.partitions
        )
        topic = work_topic(message.stage, message.lane)
        return Address(topic, (partition + step) % settings.partitions, key)
    return Address(_BY_JOB[type(message)], partition, key)

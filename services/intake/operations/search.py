"""Finding jobs, newest first, at a cost that does not grow with the number stored."""

import heapq
from datetime import UTC, datetime

from pageline.api.operations import JobFilter
from pageline.jobs.events import DeadLetter
from pageline.jobs.model import Job, State
from pageline.stream import topics
from pageline.stream.cluster import Cluster
from pageline.stream.codec import decode_all
from pageline.stream.follower import offset_at, offset_range, read_range
from pageline.stream.job_index import JobIndex

SEARCH_LAYOUT = """
CREATE INDEX IF NOT EXISTS by_time ON jobs (accepted_at, job_id);
CREATE INDEX IF NOT EXISTS by_merchant ON jobs (merchant, accepted_at, job_id);
CREATE INDEX IF NOT EXISTS under_way ON jobs (accepted_at, job_id) WHERE open;
CREATE INDEX IF NOT EXISTS ended_badly ON jobs (accepted_at, job_id) WHERE reason IS NOT NULL;
CREATE INDEX IF NOT EXISTS deleted ON jobs (accepted_at, job_id)
    WHERE state IN ('withdrawn', 'expired');
CREATE INDEX IF NOT EXISTS at_a_stage ON jobs (accepted_at, job_id) WHERE stage IS NOT NULL;
CREATE INDEX IF NOT EXISTS dead_letters ON jobs (dead_at, job_id) WHERE dead_at IS NOT NULL;
"""
_EXACT = ("merchant", "job_id", "state", "lane", "stage", "reason", "recipe")


def search(
    index: JobIndex, wanted: JobFilter, after: str | None, limit: int
) -> tuple[list[Job], str | None]:
    """A page of jobs, and where the next one starts."""
    time = "dead_at" if wanted.queue else "accepted_at"
    narrowest = _narrowest(wanted)
    terms: dict[str, object] = {f"{name} = ?": getattr(wanted, name) for name in _EXACT}
    if narrowest != "TRUE":
        # The plus keeps SQLite from walking all of a large merchant's jobs instead.
        terms["+merchant = ?"] = terms.pop("merchant = ?")
    terms[f"{time} >= ?"] = wanted.since and seconds(wanted.since)
    terms[f"{time} < ?"] = wanted.until and seconds(wanted.until)
    given = {term: value for term, value in terms.items() if value is not None}
    clauses, values = [*given, narrowest], list(given.values())
    if after:
        at, _, job_id = after.partition("/")
        clauses.append(f"({time}, job_id) < (? / 1000.0, ?)")
        values += [at, job_id]
    order = f"ORDER BY {time} DESC, job_id DESC LIMIT ?"
    jobs = list(index.select(f"{' AND '.join(clauses)} {order}", *values, limit))
    if len(jobs) < limit:
        return jobs, None
    last = jobs[-1]
    moment = last.failure.at if wanted.queue and last.failure else last.accepted_at
    return jobs, f"{round(1000 * moment.timestamp())}/{last.job_id}"


def _narrowest(wanted: JobFilter) -> str:
    """SQLite uses a partial index only when the query repeats its condition."""
    if wanted.queue:
        return "dead_at IS NOT NULL" + " AND in_review" * (wanted.queue == "review")
    if wanted.reason or wanted.state in (State.REJECTED, State.FAILED):
        return "reason IS NOT NULL"
    if wanted.state and wanted.state.deleted:
        return "state IN ('withdrawn', 'expired')"
    if wanted.stage:
        return "stage IS NOT NULL"
    return "open" if wanted.state and not wanted.state.ended else "TRUE"


def seconds(moment: datetime) -> float:
    return in_utc(moment).timestamp()


def in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


async def refused_events(cluster: Cluster, wanted: JobFilter, limit: int) -> list[DeadLetter]:
    """These made no job, so they are on the dead-letter topic only."""
    newest: list[DeadLetter] = []
    async with cluster.reader() as reader:
        for partition in range(cluster.settings.partitions):
            place = reader, topics.DEAD_LETTER, partition
            offsets = await offset_range(*place)
            if wanted.since:
                offsets = range(await offset_at(*place, in_utc(wanted.since)), offsets.stop)
            async for records in read_range(*place, offsets):
                jobless = (record for record in records if (record.key or b"").endswith(b"/"))
                found = (one for _, one in decode_all(jobless, DeadLetter) if _fits(one, wanted))
                newest = heapq.nlargest(limit, [*newest, *found], key=lambda one: one.at)
    return newest


def _fits(letter: DeadLetter, wanted: JobFilter) -> bool:
    return (
        wanted.merchant in (None, letter.merchant)
        and wanted.reason in (None, letter.reason)
        and (wanted.until is None or letter.at < in_utc(wanted.until))
    )

"""The batches that this replica knows, and their sealed members."""

import asyncio
from collections.abc import Sequence

import msgspec

from pageline.api.batches import BatchRequest, Member
from pageline.audit.signing import digest
from pageline.batches.model import Batch
from pageline.errors import Reason
from pageline.jobs.facts import BatchSealed, Fact
from pageline.jobs.identifiers import JOB_ID, OPAQUE_ID, SHA256
from pageline.jobs.model import Referral, now
from pageline.jobs.scratch import ScratchReport
from pageline.runtime import Runtime
from pageline.services.intake.admission import Admissions
from pageline.services.intake.batches.standing import (
    JobRow,
    Seat,
    Standing,
    mark_repeats,
    refusal_name,
    standing,
)
from pageline.services.intake.read_model import ReadModel
from pageline.storage import layout
from pageline.storage.store import MissingObjectError
from pageline.storage.vault import Box
from pageline.stream import topics
from pageline.stream.cluster import Record
from pageline.stream.codec import decode_all
from pageline.stream.follower import Follower

_SEALED, _MEMBERS, _REFUSED = "sealed", "members", "refused/"
_SEATS_AT_ONCE = 1000
_CACHED_BATCHES = 8
_CLOCK_SLACK_SECONDS = 1
_SILENCE_SECONDS = 5
"""A process that has been silent for this long has made no file since."""
_ROWS = f"""
SELECT {", ".join(JobRow._fields)} FROM json_each(?) CROSS JOIN jobs ON job_id = value
WHERE merchant = ?
"""

Key = tuple[str, str]


class Batches:
    def __init__(self, runtime: Runtime, jobs: ReadModel, admissions: Admissions) -> None:
        self._runtime = runtime
        self._jobs = jobs
        self._admissions = admissions
        self._seats: dict[Key, list[Seat]] = {}
        self.known: dict[Key, Batch] = {}
        self.open: set[Key] = set()
        self.scratch: dict[str, ScratchReport] = {}
        """The working folders that may hold temporary files."""
        starts = dict.fromkeys(range(runtime.settings.partitions), 0)
        self.followers = (
            Follower(runtime.cluster, topics.BATCHES, starts, self._take_batches),
            Follower(runtime.cluster, topics.SCRATCH, {0: 0}, self._take_reports),
        )

    def _take_batches(self, partition: int, records: Sequence[Record], position: int) -> None:
        for _, batch in decode_all(records, Batch):
            key = batch.merchant, batch.batch_id
            self.known[key] = batch
            (self.open.add if batch.state == "open" else self.open.discard)(key)

    def _take_reports(self, partition: int, records: Sequence[Record], position: int) -> None:
        for _, report in decode_all({one.key: one for one in records}.values(), ScratchReport):
            self.scratch.pop(report.holder, None)
            if report.since:
                self.scratch[report.holder] = report

    async def seal(self, merchant: str, request: BatchRequest, actor: str) -> Batch:
        """The same members give the same batch, which is how an interrupted sender resumes."""
        period = request.period
        seats = await asyncio.to_thread(
            mark_repeats, (self._seat(merchant, period, member) for member in request.members)
        )
        members_sha256 = digest(seats)
        batch_id = self._runtime.vault.derive_id("batch", merchant, period, members_sha256)
        if batch := self.known.get((merchant, batch_id)):
            return batch
        box = await self._runtime.vault.create_box(layout.batch(merchant, batch_id))
        await box.put(_MEMBERS, msgspec.json.encode(seats))
        batch = Batch(merchant, batch_id, period, "open", len(seats), members_sha256, now())
        await box.put(_SEALED, msgspec.json.encode(batch))
        batch = msgspec.json.decode(await box.get(_SEALED), type=Batch)
        sealed = BatchSealed(batch_id, period, batch.expected, members_sha256)
        await self._runtime.sender.send(
            [Fact(merchant, "", 0, batch.sealed_at, sealed, actor=actor)]
        )
        return batch

    def _seat(self, merchant: str, period: str, member: Member) -> Seat:
        """What is not well formed might be content, so it is not kept."""
        name, sha256 = member.referral_id or "", (member.sha256 or "").lower()
        referral_id = name if OPAQUE_ID.fullmatch(name) else None
        checksum = sha256 if SHA256.fullmatch(sha256) else None
        if member.refusal or not referral_id or not checksum:
            given = None if member.refusal is Reason.DUPLICATE else member.refusal
            return Seat(member.row, referral_id, checksum, None, given or Reason.INVALID_IDENTIFIER)
        job_id = self._admissions.job_id(merchant, checksum, Referral(referral_id, period))
        return Seat(member.row, referral_id, checksum, job_id, None)

    async def find(self, merchant: str, batch_id: str) -> Batch | None:
        if (batch := self.known.get((merchant, batch_id))) or not JOB_ID.fullmatch(batch_id):
            return batch
        try:
            box = await self._runtime.vault.open_box(layout.batch(merchant, batch_id))
            return msgspec.json.decode(await box.get(_SEALED), type=Batch)
        except MissingObjectError:
            return None

    async def box(self, batch: Batch) -> Box:
        return await self._runtime.vault.open_box(layout.batch(batch.merchant, batch.batch_id))

    async def refuse(
        self, merchant: str, batch_id: str, job_id: str, sha256: str, reason: Reason
    ) -> None:
        """Intake made no job of a member, so its outcome is kept here."""
        batch = await self.find(merchant, batch_id)
        if batch and batch.state == "open":
            prefix = layout.batch(merchant, batch_id) + _REFUSED
            await self._runtime.store.create(
                f"{prefix}{refusal_name(job_id, sha256)}.{reason}", b""
            )

    async def standings(self, batch: Batch, seats: list[Seat] | None = None) -> list[Standing]:
        """Of all the members, or of those given."""
        seats = seats or await self._members(batch)
        listed = self._runtime.store.list(layout.batch(batch.merchant, batch.batch_id) + _REFUSED)
        refusals = dict([one.key.rpartition("/")[2].split(".") async for one in listed])
        sealed_at, found = batch.sealed_at.timestamp(), []
        for start in range(0, len(seats), _SEATS_AT_ONCE):
            some = seats[start : start + _SEATS_AT_ONCE]
            ids = msgspec.json.encode([seat.job_id for seat in some]).decode()
            rows = self._jobs.index.query(_ROWS, ids, batch.merchant)
            jobs = {row[0]: JobRow._make(row) for row in rows}
            found += [standing(seat, jobs.get(seat.job_id), refusals, sealed_at) for seat in some]
            await asyncio.sleep(0)
        return found

    async def _members(self, batch: Batch) -> list[Seat]:
        key = batch.merchant, batch.batch_id
        seats = self._seats.pop(key, None) or msgspec.json.decode(
            await (await self.box(batch)).get(_MEMBERS), type=list[Seat]
        )
        self._seats[key] = seats
        if len(self._seats) > _CACHED_BATCHES:
            del self._seats[next(iter(self._seats))]
        return seats

    def undeleted_scratch(self, standings: Sequence[Standing]) -> list[ScratchReport]:
        """The folders that may hold a file from the time in which the members ran."""
        if not (jobs := [one.job for one in standings if one.job]):
            return []
        began, ended = min(job.opened_at for job in jobs), max(job.changed_at for job in jobs)
        return [
            report
            for report in self.scratch.values()
            if report.since and report.since.timestamp() <= ended + _CLOCK_SLACK_SECONDS
            if report.at.timestamp() >= began - _SILENCE_SECONDS
        ]

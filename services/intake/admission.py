"""The durable steps that both ways in share: store the source, then tell the ledger."""

import shutil
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec

from pageline.documents.recipes import choose_recipe
from pageline.errors import Reason, RejectError
from pageline.jobs.admission import Admission
from pageline.jobs.facts import Accepted, Fact
from pageline.jobs.lifecycle import queued_job
from pageline.jobs.model import Job, Referral, State, now
from pageline.observe import tracing
from pageline.runtime import Runtime
from pageline.services.intake.read_model import ReadModel
from pageline.services.intake.receiving import Offer, Received
from pageline.stages.uploads import Upload, read_admission, upload_of
from pageline.storage import layout
from pageline.storage.store import MissingObjectError, StoreFullError, disk_faults_as_outages

_TAKEN = "This referral id has another file for this period. To replace it, send a correction."


class Admitted(NamedTuple):
    job: Job
    duplicate: bool


class Admissions:
    def __init__(self, runtime: Runtime, jobs: ReadModel) -> None:
        self._runtime = runtime
        self._jobs = jobs

    def job_id(self, merchant: str, sha256: str, referral: Referral | None = None) -> str:
        derive = self._runtime.vault.derive_id
        if referral:
            return derive("referral", merchant, referral.period, referral.referral_id)
        return derive("scan", merchant, sha256)

    async def admit(self, offer: Offer, received: Received) -> Admitted:
        """Returns once the source and its fact are durable. A repeat gets the first job."""
        merchant, sha256 = offer.merchant.name, received.source.sha256
        job_id = self.job_id(merchant, sha256, offer.referral)
        tracing.label(merchant=merchant, job_id=job_id)
        job = await self._current(merchant, job_id)
        if job and not takes_upload(job, offer, sha256):
            return await self._repeat(job, offer, sha256)
        for number in count(job.upload + 1 if job else 1):
            upload = Upload(self._runtime, merchant, job_id, number)
            if admission := await self._store(upload, offer, received):
                break
        assert admission
        return await self._announce(admission, job, offer, sha256)

    async def admit_again(self, offer: Offer, sha256: str) -> Admitted | None:
        """For an offer whose file is gone, perhaps because it has been taken in already."""
        merchant = offer.merchant.name
        job_id = self.job_id(merchant, sha256, offer.referral)
        job = await self._current(merchant, job_id)
        if admission := await self._jobs.unfolded(merchant, job_id, job):
            return await self._announce(admission, job, offer, sha256)
        return await self._repeat(job, offer, sha256) if job and not job.state.deleted else None

    async def _current(self, merchant: str, job_id: str) -> Job | None:
        if self._jobs.index.get(merchant, job_id) is None:
            return None
        await self._jobs.catch_up()  # It may have been withdrawn through another replica.
        return self._jobs.index.get(merchant, job_id)

    async def _repeat(self, job: Job, offer: Offer, sha256: str) -> Admitted:
        if sha256 not in (job.source.sha256, job.latest and job.latest.source_sha256):
            raise RejectError(Reason.CONFLICT, _TAKEN)
        first = await upload_of(self._runtime, job).admission()
        return Admitted(job, not first or first.offered_by != offer.offered_by)

    async def _announce(
        self, admission: Admission, job: Job | None, offer: Offer, sha256: str
    ) -> Admitted:
        """Also for another's admission: whoever stored it may have died before this step."""
        fact = admission.fact
        assert isinstance(fact.body, Accepted)
        await self._runtime.sender.send([fact])
        if fact.body.source.sha256 != sha256:
            raise RejectError(Reason.CONFLICT, _TAKEN)
        return Admitted(queued_job(fact, fact.body, job), admission.offered_by != offer.offered_by)

    async def _store(self, upload: Upload, offer: Offer, received: Received) -> Admission | None:
        """The admission that stands, or None if this upload's number is used up."""
        self._check_room(received.source.size)
        merchant, source = offer.merchant, received.source
        accepted = Accepted(
            upload.number,
            offer.lane,
            source,
            choose_recipe(merchant.languages, merchant.engine),
            offer.correlation_id,
            offer.offered_at,
            tracing.current_traceparent(),
            offer.referral,
            merchant.brand,
        )
        standing: Admission | None = None
        try:
            box = await self._runtime.vault.create_box(upload.prefix)
            await box.put(layout.source(source.sha256), received.file)
            fact = Fact(merchant.name, upload.job_id, 0, now(), accepted, actor=offer.actor)
            standing = Admission(fact, offer.offered_by, dict(offer.metadata))
            if not await box.put(layout.ADMISSION, msgspec.json.encode(standing)):
                standing = read_admission(await box.get(layout.ADMISSION))
        except MissingObjectError:
            standing = None
        # Last, so that what was written here cannot outlive a deletion that was under way.
        if standing is None or await upload.is_deleted():
            await upload.delete(0)
            return None
        if isinstance(first := standing.fact.body, Accepted) and first.source != source:
            await self._runtime.store.delete(upload.prefix + layout.source(source.sha256))
        return standing

    def _check_room(self, size: int) -> None:
        """Refuse new work while there is still room for the accepted work to finish."""
        settings = self._runtime.settings
        stores = [] if "://" in str(settings.store) else [Path(str(settings.store)).expanduser()]
        with disk_faults_as_outages():
            free = min(shutil.disk_usage(folder).free for folder in (self._runtime.folder, *stores))
        if free - size < settings.min_free_bytes:
            raise StoreFullError("The disk is nearly full.")


def takes_upload(job: Job, offer: Offer, sha256: str) -> bool:
    """Whether these bytes open a new epoch of a job that exists."""
    if job.state.deleted:
        return True
    if sha256 == job.source.sha256 or not job.state.ended:
        return False
    archived = job.latest and job.latest.source_sha256
    return job.state is not State.READY or (offer.correction and sha256 != archived)

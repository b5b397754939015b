"""A merchant's calls. Each is safe to repeat, and a client may be shared between threads."""

import hashlib
import json
import math
import time
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

import msgspec

from pageline.api.batches import BatchRequest, Member, SealedBatch
from pageline.api.jobs import ArtifactLink, JobStatus, Link, Submission
from pageline.client.evidence import Evidence
from pageline.client.webhooks import Webhooks
from pageline.errors import ApiError, Reason
from pageline.jobs.model import Lane

_LONG_POLL_SECONDS = 30


class Client(Webhooks, Evidence):
    def submit(
        self,
        document: Path | str | bytes,
        *,
        lane: Lane | str = Lane.INTERACTIVE,
        idempotency_key: str | None = None,
        correlation_id: str | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> Submission:
        """Returns once the document is durable. A refusal is an ApiError with its `reason`."""
        headers = {"Idempotency-Key": idempotency_key}
        return self._upload(
            "/v1/jobs", document, {"lane": str(lane)}, headers, correlation_id, metadata
        )

    def submit_referral(
        self,
        document: Path | str | bytes,
        referral_id: str,
        period: str,
        *,
        lane: Lane | str = Lane.BATCH,
        sha256: str | None = None,
        correction: bool = False,
        batch_id: str | None = None,
        correlation_id: str | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> Submission:
        """A PDF, an image or a JSON record. With `correction`, it replaces an archived one."""
        params = {"referral_id": referral_id, "period": period, "lane": str(lane)}
        optional = {"sha256": sha256, "batch_id": batch_id, "correction": "true" * correction}
        params |= {name: value for name, value in optional.items() if value}
        return self._upload("/v1/referrals", document, params, {}, correlation_id, metadata)

    def seal_batch(self, period: str, members: Sequence[Member]) -> SealedBatch:
        """Then send the rows of `to_upload` with `submit_referral`, giving the batch's id."""
        body = msgspec.to_builtins(BatchRequest(period, list(members)))
        return self._patiently(
            lambda: self._json(SealedBatch, "POST", self.batches_path, json=body)
        )

    def _upload(
        self,
        path: str,
        document: Path | str | bytes,
        params: dict[str, str],
        headers: Mapping[str, str | None],
        correlation_id: str | None,
        metadata: Mapping[str, str] | None,
    ) -> Submission:
        headers = {
            **headers,
            "Content-Type": "application/octet-stream",
            "X-Correlation-ID": correlation_id,
            "Pageline-Metadata": json.dumps(dict(metadata)) if metadata else None,
        }
        given = {name: value.encode() for name, value in headers.items() if value}

        def upload() -> Submission:
            with (
                BytesIO(document)
                if isinstance(document, bytes)
                else Path(document).open("rb") as file
            ):
                if "sha256" not in params:
                    params["sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
                    file.seek(0)
                return self._json(
                    Submission, "POST", path, params=params, headers=given, content=file
                )

        return self._patiently(upload)

    def status(self, job_id: str, *, wait: float = 0) -> JobStatus:
        """With `wait`, returns when the job has ended or after that many seconds, at most 60."""
        return self._get(JobStatus, _job_path(job_id), wait=wait)

    def wait(self, job_id: str, *, timeout: float = math.inf) -> JobStatus:
        """The job's status once it has ended, well or badly. Raises TimeoutError."""
        deadline = time.monotonic() + timeout
        while True:
            left = max(0, deadline - time.monotonic())
            status = self.status(job_id, wait=min(left, _LONG_POLL_SECONDS))
            if status.state.ended:
                return status
            if not left:
                raise TimeoutError(f"Job {job_id} is still {status.state}.")

    def withdraw(self, job_id: str) -> JobStatus:
        """Stop the job and delete all its bytes. This cannot be undone."""
        return self._patiently(lambda: self._json(JobStatus, "DELETE", _job_path(job_id)))

    def link(self, job_id: str, artifact: str = "pdf", revision: int | None = None) -> Link:
        """A short-lived URL that needs no token."""
        path, body = f"{_job_path(job_id)}/links", {"artifact": artifact, "revision": revision}
        return self._patiently(lambda: self._json(Link, "POST", path, json=body))

    def metadata(self, job_id: str) -> dict[str, str]:
        return self._get(dict[str, str], f"{_job_path(job_id)}/metadata")

    def text(self, job_id: str) -> str:
        """The latest revision's text, with a form feed between pages."""
        return self._bytes(f"{_job_path(job_id)}/text").decode()

    def download(self, artifact: ArtifactLink, target: Path) -> None:
        """`target` appears only once it is whole and has the artifact's checksum."""
        partial = target.with_name(f".{artifact.sha256[:16]}-{time.monotonic_ns()}.part")
        try:
            with partial.open("xb") as file:
                self._patiently(lambda: self._fetch(artifact, file))
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def _fetch(self, artifact: ArtifactLink, file: BinaryIO) -> None:
        file.seek(0)
        file.truncate()
        digest = hashlib.sha256()
        with self._http.stream("GET", artifact.path) as response:
            for chunk in self._checked(response).iter_bytes():
                digest.update(chunk)
                file.write(chunk)
        if digest.hexdigest() != artifact.sha256:
            detail = f"{artifact.path} did not have its checksum."
            raise ApiError(detail, 500, Reason.CHECKSUM_MISMATCH)


def _job_path(job_id: str) -> str:
    return f"/v1/jobs/{quote(job_id or '-', safe='')}"

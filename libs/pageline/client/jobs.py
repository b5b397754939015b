"""A merchant's calls. Each is safe to repeat, and a client may be shared between threads."""

import hashlib
import json
import math
import time
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from pageline.api.jobs import ArtifactLink, JobStatus, Submission
from pageline.client.transport import Transport
from pageline.errors import ApiError, Reason
from pageline.jobs.model import Lane

_LONG_POLL_SECONDS = 30


class Client(Transport):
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
        headers = {
            "Content-Type": "application/octet-stream",
            "Idempotency-Key": idempotency_key,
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
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
                file.seek(0)
                params = {"lane": str(lane), "sha256": sha256}
                return self._json(
                    Submission, "POST", "/v1/jobs", params=params, headers=given, content=file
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

    def metadata(self, job_id: str) -> dict[str, str]:
        return self._get(dict[str, str], f"{_job_path(job_id)}/metadata")

    def text(self, job_id: str) -> str:
        """The latest revision's text, with a form feed between pages."""
        path = f"{_job_path(job_id)}/text"
        return self._patiently(lambda: self._checked(self._http.get(path))).content.decode()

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

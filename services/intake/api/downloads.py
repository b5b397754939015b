"""A job's bytes: with a token, or by a short-lived link."""

import base64
import hmac
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, HTTPException, Path, Request
from fastapi.responses import StreamingResponse

from pageline.api.jobs import ArtifactName, Link, LinkRequest
from pageline.jobs.facts import Noted
from pageline.jobs.model import SOURCE, Artifact, Job, Revision, now
from pageline.merchants.model import Scope, Token
from pageline.services.intake.api.context import Actor, Caller, Context, Service, require
from pageline.services.intake.api.jobs import OwnJob, check_kept, no_such_job
from pageline.services.intake.api.serving import serve
from pageline.stages.uploads import open_artifact, upload_of
from pageline.storage import layout

_SLOWEST_BYTES_PER_SECOND = 128 * 1024
_BYTES: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": {"*/*": {}}}, 206: {"content": {"*/*": {}}}},
}

router = APIRouter(prefix="/v1", tags=["downloads"])


class _Grant(msgspec.Struct, array_like=True):
    merchant: str
    job_id: str
    revision: int
    name: str
    token_sha256: str
    expires_at: datetime


async def _fetchable(service: Service, token: Caller, job_id: str) -> Job:
    """The job, for its own merchant or an indexer."""
    if Scope.INDEX not in token.scopes:
        require(token, Scope.READ)
        job = await service.jobs.find(token.merchant or "", job_id)
    elif (job := _indexed(service, token, job_id)) is None:
        await service.jobs.catch_up()
        job = _indexed(service, token, job_id)
    if job is None:
        raise no_such_job()
    if service.runtime.config.is_revoked(job.merchant):
        raise HTTPException(403, "The job's merchant is revoked.")
    return job


def _indexed(service: Context, token: Token, job_id: str) -> Job | None:
    jobs = service.jobs.index.select("job_id = ?", job_id)
    return next((job for job in jobs if token.may_fetch(job.merchant)), None)


_Fetchable = Annotated[Job, Depends(_fetchable)]


@router.get("/jobs/{job_id}/source", **_BYTES)
async def get_source(
    service: Service, job: OwnJob, actor: Actor, request: Request
) -> StreamingResponse:
    """The file that was sent, byte for byte."""
    check_kept(job, job.upload, SOURCE)
    source, box = job.source, await upload_of(service.runtime, job).open()
    what = Artifact(SOURCE, source.media_type, source.sha256, source.size)
    return await serve(service, request, job, actor, what, box, layout.source(source.sha256))


@router.get("/jobs/{job_id}/{name}", **_BYTES)
async def get_latest_artifact(
    service: Service, job: _Fetchable, actor: Actor, request: Request, name: ArtifactName
) -> StreamingResponse:
    return await _serve_artifact(service, request, job, actor, None, name)


@router.get("/jobs/{job_id}/revisions/{number}/{name}", **_BYTES)
async def get_artifact(
    service: Service,
    job: _Fetchable,
    actor: Actor,
    request: Request,
    number: Annotated[int, Path(ge=1)],
    name: ArtifactName,
) -> StreamingResponse:
    """The bytes at this path never change, until they are deleted."""
    return await _serve_artifact(service, request, job, actor, number, name)


@router.post("/jobs/{job_id}/links", status_code=201)
async def make_link(
    service: Service,
    job: _Fetchable,
    token: Caller,
    actor: Actor,
    request: Request,
    wanted: LinkRequest,
) -> Link:
    """A URL that needs no token. It works until it expires, or its token, job or merchant ends."""
    revision, artifact = await find_artifact(service, job, wanted.revision, wanted.artifact)
    seconds = service.runtime.settings.link_seconds + artifact.size // _SLOWEST_BYTES_PER_SECOND
    expires_at = now() + timedelta(seconds=seconds)
    grant = _Grant(*job.key, revision.number, artifact.name, token.sha256, expires_at)
    text = base64.urlsafe_b64encode(msgspec.msgpack.encode(grant)).decode().rstrip("=")
    noted = Noted("link_issued", artifact.name, artifact.sha256)
    await service.audit(job.merchant, actor, noted, job.job_id)
    path = f"/v1/downloads/{text}.{service.runtime.vault.derive_id('link', text)}"
    return Link(f"{str(request.base_url).rstrip('/')}{path}", path, expires_at)


@router.get("/downloads/{link}", **_BYTES)
async def follow_link(service: Service, request: Request, link: str) -> StreamingResponse:
    if (grant := _grant(service, link)) is None:
        raise HTTPException(404, "There is no such link.")
    config = service.runtime.config
    # A link is out of its maker's hands, so it is checked against the very latest state.
    await config.follower.catch_up()
    await service.jobs.catch_up()
    token = await config.token(grant.token_sha256)
    job = service.jobs.index.get(grant.merchant, grant.job_id)
    if now() > grant.expires_at or not token or not job or config.is_revoked(grant.merchant):
        raise HTTPException(410, "This link has ended.")
    actor = f"link:{token.token_id}"
    return await _serve_artifact(service, request, job, actor, grant.revision, grant.name)


def _grant(service: Context, link: str) -> _Grant | None:
    text, _, signature = link.partition(".")
    with suppress(TypeError):  # not ASCII
        if hmac.compare_digest(signature, service.runtime.vault.derive_id("link", text)):
            return msgspec.msgpack.decode(base64.urlsafe_b64decode(f"{text}=="), type=_Grant)
    return None


async def _serve_artifact(
    service: Context, request: Request, job: Job, actor: str, number: int | None, name: str
) -> StreamingResponse:
    revision, artifact = await find_artifact(service, job, number, name)
    place = await open_artifact(service.runtime, job, revision, name)
    return await serve(service, request, job, actor, artifact, *place)


async def find_artifact(
    service: Context, job: Job, number: int | None, name: str
) -> tuple[Revision, Artifact]:
    if not job.latest or (number or 0) > len(job.revisions):
        job = await service.jobs.newest(job)
    if number is None:
        check_kept(job, job.upload, name)
        if not job.latest:
            raise HTTPException(409, f"The job has no result. Its state is {job.state}.")
    elif not 1 <= number <= len(job.revisions):
        raise HTTPException(404, "There is no such revision.")
    revision = job.revisions[(number or 0) - 1]
    check_kept(job, revision.upload, name)
    if artifact := revision.artifact(name):
        return revision, artifact
    raise HTTPException(404, "This revision has no such artifact.")

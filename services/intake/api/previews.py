"""A page of the searchable PDF as a picture, for the job's own merchant."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Response

from pageline.errors import JobError
from pageline.jobs.facts import Noted
from pageline.services.intake.api.context import Actor, Service
from pageline.services.intake.api.downloads import find_artifact
from pageline.services.intake.api.jobs import OwnJob
from pageline.stages.uploads import open_artifact
from pageline.workers import steps
from pageline.workers.documents import lane_pool

MAX_PDF_MEBIBYTES = 64
_JPEG = "image/jpeg"
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
# The PDF is held in memory, so that none of it reaches a disk.
_one_at_a_time = asyncio.Lock()

router = APIRouter(prefix="/v1", tags=["downloads"])


@router.get(
    "/jobs/{job_id}/revisions/{number}/pages/{page}",
    response_class=Response,
    responses={200: {"content": {_JPEG: {}}}},
)
async def get_page_image(
    service: Service,
    job: OwnJob,
    actor: Actor,
    number: Annotated[int, Path(ge=1)],
    page: Annotated[int, Path(ge=1)],
) -> Response:
    """The page as a viewer shows it, 1,600 pixels on its longer side."""
    revision, pdf = await find_artifact(service, job, number, "pdf")
    if page > revision.page_count:
        raise HTTPException(404, "There is no such page.")
    if pdf.size > MAX_PDF_MEBIBYTES * 2**20:
        raise HTTPException(413, f"A PDF over {MAX_PDF_MEBIBYTES} MiB has no preview. Download it.")
    runtime = service.runtime
    once = runtime.settings.model_copy(update={"reserved_workers": 0, "worker_timeout_seconds": 30})
    async with _one_at_a_time:
        box, place = await open_artifact(runtime, job, revision, pdf.name)
        data = await box.get(place)
        try:
            async with lane_pool(once, runtime.scratch, 1, None) as pool:
                image = await pool.call(steps.draw_preview, data, page)
        except JobError as error:
            detail = f"The page could not be drawn ({error.reason}). Download the PDF."
            raise HTTPException(422, detail) from None
    noted = Noted("downloaded", f"page:{page}", pdf.sha256, len(image))
    await service.audit(job.merchant, actor, noted, job.job_id)
    return Response(image, headers=_HEADERS, media_type=_JPEG)

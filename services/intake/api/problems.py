"""Every error as RFC 9457 problem details. None repeats what the caller sent."""

from collections.abc import Mapping
from dataclasses import asdict
from http import HTTPStatus

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pageline.api.jobs import Problem
from pageline.errors import JobError, OutageError, Reason, RejectError
from pageline.observe import metrics
from pageline.services.intake.gate import BusyError
from pageline.storage.store import MissingObjectError, StoreFullError

MEDIA_TYPE = "application/problem+json"
HANDLED = (
    HTTPException,
    RequestValidationError,
    ClientDisconnect,
    BusyError,
    JobError,
    OutageError,
    MissingObjectError,
    Exception,
)

_REFUSALS = {
    Reason.TOO_LARGE: 413,
    Reason.UNSUPPORTED_TYPE: 415,
    Reason.CONFLICT: 409,
    Reason.LEGAL_HOLD: 409,
    Reason.INVALID_IDENTIFIER: 400,
    Reason.INVALID_METADATA: 400,
}


async def as_problem(request: Request, error: Exception) -> JSONResponse:
    match error:
        case HTTPException():
            return _problem(error.status_code, error.detail, headers=error.headers)
        case RequestValidationError():
            faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
            return _problem(400, "; ".join(faults))
        case ClientDisconnect():
            return _problem(400, "The request ended early.")
        case BusyError():
            metrics.SUBMISSIONS.labels("http", "put_off").inc()
            detail = "The queue is too old for more batch work. Send the file again later."
            headers = {"Retry-After": str(error.retry_after)}
            return _problem(429, detail, "busy", headers, error.job_id)
        case RejectError():
            if request.url.path in ("/v1/jobs", "/v1/referrals"):
                metrics.SUBMISSIONS.labels("http", "refused").inc()
            return _problem(_REFUSALS.get(error.reason, 422), error.detail, error.reason)
        case StoreFullError():
            detail = f"{error} Nothing was accepted: send it again later."
            return _problem(507, detail, "store_full", {"Retry-After": "30"})
        case OutageError():
            return _problem(503, f"{error} Try again.", "unavailable", {"Retry-After": "2"})
        case JobError():
            return _problem(500, "A stored object is damaged.", error.reason)
        case MissingObjectError():
            return _problem(500, "A stored object is missing.", Reason.OBJECT_MISSING)
        case _:
            return _problem(500, "The fault is in the service's log.", Reason.INTERNAL_ERROR)


def _problem(
    status: int,
    detail: str,
    reason: str | None = None,
    headers: Mapping[str, str] | None = None,
    job_id: str | None = None,
) -> JSONResponse:
    title = HTTPStatus(status).phrase
    problem = Problem(title, status, detail or title, reason, job_id)
    return JSONResponse(asdict(problem), status, headers, MEDIA_TYPE)

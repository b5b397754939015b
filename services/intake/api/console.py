"""The web console's files. They hold no data, so they need no token."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Response
from fastapi.responses import RedirectResponse

_FOLDER = Path(__file__).parent.parent / "console"
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".md": "text/plain",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-cache",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

router = APIRouter(include_in_schema=False)


@cache
def _files() -> dict[str, bytes]:
    found = (path for path in _FOLDER.rglob("*") if path.suffix in _MEDIA_TYPES)
    return {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in found}


@router.get("/")
@router.get("/console")
async def go_to_console() -> RedirectResponse:
    # Relative, so that it holds behind a proxy that adds a prefix.
    return RedirectResponse("console/")


@router.get("/console/{name:path}")
async def get_file(name: str, if_none_match: Annotated[str, Header()] = "") -> Response:
    name = name or "index.html"
    if (body := _files().get(name)) is None:
        raise HTTPException(404, "There is no such file.")
    headers = _HEADERS | {"ETag": f'"{hashlib.sha256(body).hexdigest()}"'}
    if headers["ETag"] in if_none_match:
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=_MEDIA_TYPES[Path(name).suffix])

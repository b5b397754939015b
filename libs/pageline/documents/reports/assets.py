"""The only source from which WeasyPrint can load anything: a brand's own files."""

import mimetypes
from urllib.parse import unquote, urlsplit
from urllib.request import DataHandler, Request

from weasyprint.urls import URLFetcherResponse

from pageline.documents.reports.brand import Brand, file_name

BASE_URL = "https://brand.invalid/"
"""Relative addresses need a base of a kind that Python can join. No such host can exist."""
_TYPES = mimetypes.MimeTypes()


class Assets:
    """A URL fetcher. WeasyPrint carries on after a refusal, so callers look at `refused`."""

    _fail_on_errors = False

    def __init__(self, brand: Brand) -> None:
        self._brand = brand
        self.refused: list[str] = []

    def __call__(self, url: str) -> URLFetcherResponse:
        try:
            return self._load(url)
        except (KeyError, ValueError):
            self.refused.append(url.removeprefix(BASE_URL))
            raise

    def _load(self, url: str) -> URLFetcherResponse:
        if url.startswith("data:"):
            with DataHandler().data_open(Request(url)) as inline:
                return URLFetcherResponse(url, inline.read(), dict(inline.headers))
        if not url.startswith(BASE_URL):
            raise KeyError("not a file of the brand")
        name = file_name(unquote(urlsplit(url).path[1:]))
        body = self._brand.texts.get(name) or self._brand.files[name]
        kind = _TYPES.guess_type(name)[0] or "application/octet-stream"
        return URLFetcherResponse(url, body, {"Content-Type": kind})

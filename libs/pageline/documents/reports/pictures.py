"""Keep the work done on a brand's own pictures, so that a logo is prepared once."""

from typing import Any
from xml.etree import ElementTree

import pydyf
from weasyprint.images import RasterImage, SVGImage
from weasyprint.svg import SVG

from pageline.documents.reports.assets import BASE_URL

_MAX_PICTURES = 32
_MAX_SIZES = 8


class ImageCache(dict[str, Any]):
    """WeasyPrint's cache for one report. Only the brand's pictures pass into `kept`."""

    def __init__(self, kept: dict[str, Any]) -> None:
        super().__init__({url: one for url, one in kept.items() if isinstance(one, _Raster)})
        self._kept = kept

    def __setitem__(self, url: str, image: Any) -> None:
        # A query or a fragment may come from a record.
        is_own = url.startswith(BASE_URL) and "?" not in url and "#" not in url
        if is_own and (url in self._kept or len(self._kept) < _MAX_PICTURES):
            if isinstance(image, RasterImage):
                self._kept[url] = _Raster(image)
            elif isinstance(image, SVGImage):
                # It refers to this report's layout, so only its drawing operators are kept.
                image.__class__ = _Drawing
                image.recordings = self._kept.setdefault(url, {})
        super().__setitem__(url, image)


class _Raster(RasterImage):  # type: ignore[misc]
    """WeasyPrint would decode and compress a PNG again for each file."""

    def __init__(self, image: Any) -> None:
        self.__dict__.update(vars(image))
        # The original's data lies in the cache of its report, beside that report's pictures.
        self._cache: dict[str, bytes] = {}
        self.image_data = self.cache_image_data(image.image_data.data)
        self._objects: dict[bool, Any] = {}

    def get_x_object(self, interpolate: bool, dpi_ratio: float) -> Any:
        if interpolate not in self._objects:
            self._objects[interpolate] = super().get_x_object(interpolate, dpi_ratio)
        return _unnumbered(self._objects[interpolate])


def _unnumbered(stream: Any) -> Any:
    """Writing a PDF numbers its objects, so each PDF needs its own."""
    extra = pydyf.Dictionary(stream.extra)
    if "SMask" in extra:
        extra["SMask"] = _unnumbered(extra["SMask"])
    return pydyf.Stream(stream.stream, extra)


class _Drawing(SVGImage):  # type: ignore[misc]
    """Replays an SVG of plain shapes. Text, gradients and groups belong to one PDF."""

    recordings: dict[tuple[float, float], Any]

    def draw(self, stream: Any, width: float, height: float, style: Any) -> None:
        size = width, height
        if size not in self.recordings and len(self.recordings) < _MAX_SIZES:
            self.recordings[size] = self._record(stream, size)
        if not (recording := self.recordings.get(size)):
            # The base class would swallow an error, and leave the logo out.
            self._svg.draw(stream, width, height, self._base_url, self._context)
            return
        operators, states = recording
        with stream.stacked():
            stream.stream.append(operators)
        stream._resources["ExtGState"].update(states)

    def _record(self, stream: Any, size: tuple[float, float]) -> Any:
        fonts: dict[str, Any] = {}
        bound: dict[str, Any] = {"XObject": {}, "Pattern": {}, "Shading": {}}
        resources = {**bound, "ExtGState": {}, "ColorSpace": {}}
        trial = stream.clone(fonts=fonts, resources=resources, images={})
        # Drawing changes the tree, so the trial has its own.
        tree = ElementTree.fromstring(self._url_fetcher(self._base_url).read())
        svg = SVG(tree, self._base_url, self._context.font_config, self._url_fetcher)
        svg.draw(trial, *size, self._base_url, self._context)
        if (
            fonts
            or any(bound.values())
            or any(key[0] not in "aA" for key in resources["ExtGState"])
        ):
            return None
        trial.compress = False
        operators = trial.data.partition(b"stream\n")[2].rpartition(b"\nendstream")[0]
        return operators, resources["ExtGState"]

"""Grey pixels: make them from any image, find their ink, and carry them in a Raster."""

from collections.abc import Iterator

import cramjam
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pageline.documents.model import Line, Raster
from pageline.documents.quads import Affine

WHITE = 255
_BAND_PIXELS = 1 << 18
INK_CONTRAST = 20
_INK_CELLS = 6
_CELLS_ACROSS = 800
_MARGIN = 40


def bands(image: Image.Image) -> Iterator[Image.Image]:
    """The image in strips from the top, so that converting it needs no second whole copy."""
    image.load()
    rows = max(1, _BAND_PIXELS // image.width)
    for top in range(0, image.height, rows):
        yield image.crop((0, top, image.width, min(top + rows, image.height)))


def to_grey(image: Image.Image) -> Image.Image:
    """What the image looks like on white paper, in 8-bit grey. That may be the image itself."""
    image.load()
    deep = image.mode.startswith(("I", "F"))
    if not (deep or image.has_transparency_data):
        if image.mode == "L":
            return image
        return image.getchannel("L") if image.mode == "LAB" else image.convert("L")
    # Scanners put 10 to 16 bits in deep samples, and Pillow would clip them at 255.
    brightest = max(float(np.asarray(band).max()) for band in bands(image)) if deep else WHITE
    paper, top = Image.new("L", image.size, WHITE), 0
    for band in bands(image):
        if deep:
            samples = np.asarray(band, dtype=np.float32) * np.float32(WHITE / (brightest or 1))
            paper.paste(Image.fromarray(samples.clip(0, WHITE).astype(np.uint8)), (0, top))
        else:
            grey, alpha = band.convert("RGBA").convert("LA").split()
            paper.paste(grey, (0, top), alpha)
        top += band.height
    return paper


def fit(grey: Image.Image, size: tuple[int, int]) -> Image.Image:
    factor = round(grey.width / size[0])
    if factor > 1 and all(
        abs(have / factor - want) <= 1 for have, want in zip(grey.size, size, strict=True)
    ):
        box = 0, 0, min(grey.width, size[0] * factor), min(grey.height, size[1] * factor)
        grey = grey.reduce(factor, box)
    return grey if grey.size == size else grey.resize(size, Image.Resampling.BICUBIC)


def paper_tone(grey: Image.Image) -> int:
    return int(np.median(np.asarray(grey.resize((64, 64), Image.Resampling.NEAREST))))


def has_ink(grey: Image.Image) -> bool:
    """False only for an even page. Grain and a speck are not ink; one faint character is."""
    cells = np.asarray(grey.reduce(max(1, min(4, min(grey.size) // _CELLS_ACROSS + 1))))
    paper = paper_tone(grey)
    marked = (cells < paper - INK_CONTRAST) | (cells > paper + INK_CONTRAST)
    return int(np.count_nonzero(marked)) >= _INK_CELLS


def trim(grey: NDArray[np.uint8]) -> tuple[Image.Image, Affine]:
    """Cut away wide margins of pure white. Also return the map from the new pixels to the old."""
    columns, rows = (_marked_span(grey.min(axis=axis)) for axis in (0, 1))
    kept = Image.fromarray(np.ascontiguousarray(grey[rows, columns]))
    return kept, Affine(e=columns.start, f=rows.start)


def _marked_span(darkest: NDArray[np.uint8]) -> slice:
    marked = darkest < WHITE
    first, end = int(marked.argmax()), len(marked) - int(marked[::-1].argmax())
    return slice(max(0, first - _MARGIN), end + _MARGIN)


def pack(
    number: int, width: float, height: float, grey: Image.Image, typed: tuple[Line, ...] = ()
) -> Raster:
    packer = cramjam.zstd.Compressor(level=1)
    for band in bands(grey):
        packer.compress(band.tobytes())
    return Raster(number, width, height, grey.width, grey.height, bytes(packer.finish()), typed)


def unpack(raster: Raster) -> NDArray[np.uint8]:
    grey = np.empty((raster.rows, raster.columns), np.uint8)
    if cramjam.zstd.decompress_into(raster.pixels, grey.reshape(-1).data) != grey.size:
        raise ValueError("the raster is cut short")
    return grey

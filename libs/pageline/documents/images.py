"""Read image files: which frames are pages, how large they are, and their pixels."""

import errno
import itertools
import struct
import warnings
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import pi_heif
from msgspec.structs import replace
from PIL import ExifTags, Image, ImageOps
from PIL.TiffImagePlugin import TiffImageFile

from pageline.documents import pixels, resolution
from pageline.documents.model import Limits, Origin, Page, Raster
from pageline.documents.resolution import POINTS_PER_INCH
from pageline.errors import JobError, Reason, RejectError

# Limits.max_page_megapixels takes the place of Pillow's own, lower, limit.
Image.MAX_IMAGE_PIXELS = None

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)

_FORMATS = ("PNG", "JPEG", "TIFF", "HEIF", "WEBP", "BMP", "GIF")
_Tag = ExifTags.Base
_THUMBNAIL_OR_MASK = 0b101
_FAX_COLUMNS = 1728
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class ImageFrame:
    index: int
    """The frame's place in the file, from 0."""
    width: float
    """In points, as displayed."""
    height: float
    orientation: int
    """EXIF, 1 to 8. Pillow applies it when it loads a TIFF frame, and for no other format."""


@dataclass(frozen=True)
class _Scan:
    frame: ImageFrame
    size: tuple[int, int]
    """In pixels, as displayed."""

    def raster_size(self) -> tuple[int, int]:
        width, height = self.frame.width, self.frame.height
        dpi = POINTS_PER_INCH * max(self.size[0] / width, self.size[1] / height)
        return resolution.raster_size(width, height, dpi)


def image_frames(source: Path) -> list[ImageFrame]:
    """One frame a page. Thumbnails, masks and the extra pictures of a photo are not pages."""
    with decoding(), open_image(source) as image:
        return [scan.frame for scan in _scans(image, source)]


@contextmanager
def open_image(source: Path) -> Iterator[Image.Image]:
    # Given a path, Pillow maps an uncompressed TIFF and scrambles it if it is turned.
    with source.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
        yield image


def open_frames(source: Path) -> Generator[tuple[ImageFrame, Image.Image]]:
    """Each page's frame, with an image that shows it until the next is asked for."""
    with open_image(source) as shared:
        for frame in image_frames(source):
            with _at_frame(shared, source, frame) as image:
                yield frame, image


@contextmanager
def _at_frame(shared: Image.Image, source: Path, frame: ImageFrame) -> Iterator[Image.Image]:
    """Only a TIFF is worth keeping open. A HEIC would hold on to every frame that it decoded."""
    with nullcontext(shared) if shared.format == "TIFF" else open_image(source) as image:
        image.seek(frame.index)
        yield image


class ImageDocument:
    """An open image file."""

    def __init__(self, source: Path, limits: Limits) -> None:
        self._source = source
        with decoding(), ExitStack() as opened:
            self._image = opened.enter_context(open_image(source))
            self._scans = list(itertools.islice(_scans(self._image, source), limits.max_pages + 1))
            resolution.check_page_count(len(self._scans), limits)
            if self._image.format == "WEBP":  # Its decoder holds four copies of the picture.
                limits = replace(limits, max_page_megapixels=-(-limits.max_page_megapixels // 2))
            for scan in self._scans:
                resolution.check_image_size(scan.size, limits)
            self._opened = opened.pop_all()

    def __len__(self) -> int:
        return len(self._scans)

    def measure(self) -> list[float]:
        return [resolution.megapixels(scan.raster_size()) for scan in self._scans]

    def prepare(self, number: int) -> Page | Raster:
        scan = self._scans[number - 1]
        with decoding():
            grey = self._decode(scan)
        if not pixels.has_ink(grey):
            return Page(number, scan.frame.width, scan.frame.height, Origin.BLANK)
        return pixels.pack(number, scan.frame.width, scan.frame.height, grey)

    def close(self) -> None:
        self._opened.close()

    def _decode(self, scan: _Scan) -> Image.Image:
        size, orientation = scan.raster_size(), scan.frame.orientation
        with _at_frame(self._image, self._source, scan.frame) as image:
            if isinstance(image, TiffImageFile):
                grey = pixels.fit(pixels.to_grey(image), size)
                # Pillow inverts white-is-zero samples only up to 8 bits.
                zero_is_white = image.tag_v2.get(_Tag.PhotometricInterpretation) == 0
                return ImageOps.invert(grey) if zero_is_white and image.mode[0] == "I" else grey
            grey = decode_grey(image, _swapped(size, orientation))
        return grey.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else grey


def decode_grey(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Decode an image just opened. A JPEG skips its colour, and any detail finer than `size`."""
    image.draft("L", (max(1, size[0] - 1), max(1, size[1] - 1)))
    return pixels.fit(pixels.to_grey(image), size)


@contextmanager
def decoding() -> Iterator[None]:
    """Pillow reports damage with many exception types, and its messages may quote the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (JobError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise  # The disk's fault, not the file's.
        raise RejectError(Reason.MALFORMED, "the image is damaged or cut short") from None


def _scans(image: Image.Image, source: Path) -> Iterator[_Scan]:
    if not isinstance(image, TiffImageFile):
        for index in range(image.n_frames if isinstance(image, pi_heif.HeifImageFile) else 1):
            image.seek(index)
            yield _describe(image, index)
        return
    file_size, found = source.stat().st_size, False
    for index in itertools.count():
        # Pillow only warns about a directory that is cut short, and then drops the later pages.
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "(Possibly c|C)orrupt EXIF|Truncated File")
            try:
                image.seek(index)
            except EOFError:
                break
        _check_whole(image, file_size)
        if not image.tag_v2.get(_Tag.NewSubfileType, 0) & _THUMBNAIL_OR_MASK:
            found = True
            yield _describe(image, index)
    if not found:
        image.seek(0)
        yield _describe(image, 0)


def _check_whole(image: TiffImageFile, file_size: int) -> None:
    tags = image.tag_v2
    starts = tags.get(_Tag.StripOffsets) or tags.get(_Tag.TileOffsets, ())
    lengths = tags.get(_Tag.StripByteCounts) or tags.get(_Tag.TileByteCounts, ())
    if any(start + length > file_size for start, length in zip(starts, lengths, strict=False)):
        raise RejectError(Reason.MALFORMED, "the image is cut short")


def _describe(image: Image.Image, index: int) -> _Scan:
    orientation = _orientation(image)
    stored = _swapped(image.size, orientation) if image.format == "TIFF" else image.size
    across, down = _dpi(image, stored)
    width, height = stored[0] * POINTS_PER_INCH / across, stored[1] * POINTS_PER_INCH / down
    if orientation > 4:
        width, height = height, width
    return _Scan(ImageFrame(index, width, height, orientation), _swapped(stored, orientation))


def _swapped(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return (size[1], size[0]) if orientation > 4 else size


def _orientation(image: Image.Image) -> int:
    if image.format == "HEIF":
        return 1  # The decoder applies the container's own turn, which EXIF only repeats.
    try:
        # The PNG class's own getexif decodes every pixel to look behind them.
        value = Image.Image.getexif(image).get(_Tag.Orientation)
    except (SyntaxError, ValueError, struct.error):
        return 1
    return int(value) if value in _UPRIGHT else 1


def _dpi(image: Image.Image, stored: tuple[int, int]) -> tuple[float, float]:
    """The resolution tag if it can be true, or else one that makes the page about letter size."""
    tag = image.info.get("dpi") or image.info.get("resolution") or (0, 0)
    across, down = (round(float(value), 1) for value in tag)
    if across > 0 and down > 0 and 1 / 4.5 < across / down < 4.5:
        shorter_inches = min(stored[0] / across, stored[1] / down)
        # Cameras and editors write 72 or 96 whatever the picture shows.
        widest = 60 if max(across, down) > 96 else 12
        if max(across, down) >= 50 and 0.5 <= shorter_inches <= widest:
            return across, down
        aspect = down / across
    else:
        aspect = 1
    if aspect == 1 and image.mode == "1" and stored[0] == _FAX_COLUMNS and 900 < stored[1] < 1400:
        return 204, 98
    guess = max(96, min(stored[0], stored[1] / aspect) / 8.5)
    return guess, guess * aspect

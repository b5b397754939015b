"""Turn an image frame into PDF image data. Only lossy formats that PDF lacks lose anything."""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, cast

from PIL import Image
from PIL import TiffImagePlugin as Tiff

from pageline.documents.pixels import bands

SPACES = {"1": "Gray", "L": "Gray", "RGB": "RGB", "CMYK": "CMYK"}
REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
PNG_GREY, PNG_RGB, PNG_PALETTE = 0, 2, 3
TIFF_GREY, TIFF_YCBCR = 1, 6
PHOTO_QUALITY = 85
LONGEST_JPEG_SIDE = 65_500


@dataclass(frozen=True)
class Pixels:
    size: tuple[int, int]
    space: str
    """Gray, RGB or CMYK."""
    bits: int
    encoding: str
    """The dictionary entries that say how to decode `data`."""
    data: bytes
    palette: bytes = b""
    alpha: "Pixels | None" = None
    upright: bool = False
    """True where the decoder has already applied the orientation."""


def frame_pixels(image: Image.Image, file: BinaryIO) -> Pixels:
    """The current frame's own compressed bytes where PDF can hold them, or else a copy."""
    kept = None
    if image.format in ("JPEG", "MPO") and image.tell() == 0:
        kept = _from_jpeg(image, file)
    elif image.format == "PNG" and image.tell() == 0 and not image.has_transparency_data:
        kept = _from_png(image, file)
    elif isinstance(image, Tiff.TiffImageFile):
        kept = _from_tiff(image, file)
    return kept or _decoded(image, _is_lossy(image, file))


def _is_lossy(image: Image.Image, file: BinaryIO) -> bool:
    """A lossless copy of a compressed photograph is ten times its size, and shows no more."""
    if image.format == "WEBP":
        file.seek(0)
        picture_chunk = re.search(rb"VP8[ L]", file.read())
        return picture_chunk is not None and picture_chunk[0] == b"VP8 "
    return image.format == "HEIF"


def _from_jpeg(image: Image.Image, file: BinaryIO) -> Pixels:
    # Four-channel JPEGs store their inks inverted.
    inverted = "/Decode[1 0 1 0 1 0 1 0]" if image.mode == "CMYK" else ""
    file.seek(0)
    return Pixels(image.size, SPACES[image.mode], 8, f"/Filter/DCTDecode{inverted}", file.read())


def _from_png(image: Image.Image, file: BinaryIO) -> Pixels | None:
    chunks = {name: io.BytesIO() for name in (b"IHDR", b"PLTE", b"IDAT")}
    for name, body in _png_chunks(file):
        if name in chunks:
            chunks[name].write(body)
    bits, colour, _, _, interlaced = chunks[b"IHDR"].getvalue()[8:13]
    if interlaced or colour not in (PNG_GREY, PNG_RGB, PNG_PALETTE):
        return None
    encoding = (
        f"/Filter/FlateDecode/DecodeParms<</Predictor 15/Colors {3 if colour == PNG_RGB else 1}"
        f"/BitsPerComponent {bits}/Columns {image.width}>>"
    )
    space = "Gray" if colour == PNG_GREY else "RGB"
    palette = chunks[b"PLTE"].getvalue() if colour == PNG_PALETTE else b""
    return Pixels(image.size, space, bits, encoding, chunks[b"IDAT"].getvalue(), palette)


def _png_chunks(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    file.seek(8)
    while len(header := file.read(8)) == 8:
        length, name = struct.unpack("!I4s", header)
        if name == b"IEND":
            return
        yield name, file.read(length)
        file.seek(4, 1)


def _from_tiff(image: Tiff.TiffImageFile, file: BinaryIO) -> Pixels | None:
    """Strips are compressed apart, so only a frame of one strip is one PDF stream."""
    tags, compression = image.tag_v2, image.info.get("compression")
    offsets, lengths = tags.get(Tiff.STRIPOFFSETS, ()), tags.get(Tiff.STRIPBYTECOUNTS, ())
    if compression not in ("group4", "jpeg") or len(offsets) != 1 or len(lengths) != 1:
        return None
    size = tags[Tiff.IMAGEWIDTH], tags[Tiff.IMAGELENGTH]
    photometric = tags.get(Tiff.PHOTOMETRIC_INTERPRETATION, 0)
    file.seek(offsets[0])
    data = file.read(lengths[0])
    if compression == "group4" and image.mode == "1":
        encoding = (
            f"/Filter/CCITTFaxDecode/DecodeParms<</K -1/Columns {size[0]}/Rows {size[1]}"
            f"/BlackIs1 {'true' if photometric else 'false'}>>"
        )
        if tags.get(Tiff.FILLORDER) == 2:
            data = data.translate(REVERSED_BITS)
        return Pixels(size, "Gray", 1, encoding, data)
    if (image.mode, photometric) in (("L", TIFF_GREY), ("RGB", TIFF_YCBCR)):
        if tables := tags.get(Tiff.JPEGTABLES):
            data = tables[:-2] + data[2:]
        return Pixels(size, SPACES[image.mode], 8, "/Filter/DCTDecode", data)
    return None


def _decoded(image: Image.Image, lossy: bool) -> Pixels:
    image.load()
    # Pillow turns a TIFF frame upright as it loads it, and leaves other formats as stored.
    upright = image.format == "TIFF"
    if image.mode.startswith("I;16"):
        encoding, data = _deflate(band.tobytes("raw", "I;16B") for band in bands(image))
        # Pillow inverts white-is-zero samples only up to 8 bits.
        if upright and image.getexif().get(Tiff.PHOTOMETRIC_INTERPRETATION) == 0:
            encoding += "/Decode[1 0]"
        return Pixels(image.size, "Gray", 16, encoding, data, upright=upright)
    alpha, palette = None, b""
    if image.has_transparency_data:
        opacity = (band.convert("RGBA").tobytes("raw", "A") for band in bands(image))
        alpha = Pixels(image.size, "Gray", 8, *_deflate(opacity))
    mode = image.mode if image.mode in SPACES else "RGB"
    if lossy and max(image.size) <= LONGEST_JPEG_SIDE:
        encoded = _jpeg(image if image.mode == mode else image.convert(mode))
    elif image.mode in ("I", "F"):
        mode, encoded = "L", _deflate(_eight_bit_samples(image))
    elif image.mode == "P":
        palette = bytes(image.getpalette() or ()).ljust(3 * 256, b"\0")
        encoded = _deflate(band.tobytes() for band in bands(image))
    else:
        encoded = _deflate(band.convert(mode).tobytes() for band in bands(image))
    bits = 1 if mode == "1" else 8
    return Pixels(image.size, SPACES[mode], bits, *encoded, palette, alpha, upright)


def _eight_bit_samples(image: Image.Image) -> Iterator[bytes]:
    """PDF has no 32-bit samples, and such a file does not say what range it uses."""
    low, high = cast(tuple[float, float], image.getextrema())
    if low == high:
        low = high - 1
    scale = 255 / ((high - low) or 1)
    for band in bands(image):
        yield band.convert("F").point(lambda value: (value - low) * scale).convert("L").tobytes()


def _jpeg(image: Image.Image) -> tuple[str, bytes]:
    data = io.BytesIO()
    image.save(data, "JPEG", quality=PHOTO_QUALITY)
    return "/Filter/DCTDecode", data.getvalue()


def _deflate(samples: Iterator[bytes]) -> tuple[str, bytes]:
    compressor, data = zlib.compressobj(3), io.BytesIO()
    data.writelines(map(compressor.compress, samples))
    data.write(compressor.flush())
    return "/Filter/FlateDecode", data.getvalue()

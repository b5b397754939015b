"""Turn an image frame into PDF image data without changing a pixel."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, cast

from PIL import Image
from PIL import TiffImagePlugin as Tiff

SPACES = {"1": "Gray", "L": "Gray", "RGB": "RGB", "CMYK": "CMYK"}
REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
PNG_GREY, PNG_RGB, PNG_PALETTE = 0, 2, 3
TIFF_GREY, TIFF_YCBCR = 1, 6
BAND_PIXELS = 1 << 22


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
    """The current frame's own compressed bytes where PDF can hold them, or else a lossless copy."""
    kept = None
    if image.format in ("JPEG", "MPO") and image.tell() == 0:
        kept = _from_jpeg(image, file)
    elif image.format == "PNG" and image.tell() == 0 and not image.has_transparency_data:
        kept = _from_png(image, file)
    elif isinstance(image, Tiff.TiffImageFile):
        kept = _from_tiff(image, file)
    return kept or _decoded(image)


def _from_jpeg(image: Image.Image, file: BinaryIO) -> Pixels:
    # Four-channel JPEGs store their inks inverted.
    inverted = "/Decode[1 0 1 0 1 0 1 0]" if image.mode == "CMYK" else ""
    file.seek(0)
    return Pixels(image.size, SPACES[image.mode], 8, f"/Filter/DCTDecode{inverted}", file.read())


def _from_png(image: Image.Image, file: BinaryIO) -> Pixels | None:
    chunks = {name: bytearray() for name in (b"IHDR", b"PLTE", b"IDAT")}
    for name, body in _png_chunks(file):
        if name in chunks:
            chunks[name] += body
    bits, colour, _, _, interlaced = chunks[b"IHDR"][8:13]
    if interlaced or colour not in (PNG_GREY, PNG_RGB, PNG_PALETTE):
        return None
    encoding = (
        f"/Filter/FlateDecode/DecodeParms<</Predictor 15/Colors {3 if colour == PNG_RGB else 1}"
        f"/BitsPerComponent {bits}/Columns {image.width}>>"
    )
    space = "Gray" if colour == PNG_GREY else "RGB"
    palette = bytes(chunks[b"PLTE"]) if colour == PNG_PALETTE else b""
    return Pixels(image.size, space, bits, encoding, bytes(chunks[b"IDAT"]), palette)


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


def _decoded(image: Image.Image) -> Pixels:
    image.load()
    # Pillow turns a TIFF frame upright as it loads it, and leaves other formats as stored.
    upright = image.format == "TIFF"
    if image.mode.startswith("I;16"):
        encoding, data = _deflate(image, "I;16B")
        # Pillow inverts white-is-zero samples only up to 8 bits.
        if upright and image.getexif().get(Tiff.PHOTOMETRIC_INTERPRETATION) == 0:
            encoding += "/Decode[1 0]"
        return Pixels(image.size, "Gray", 16, encoding, data, upright=upright)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = Pixels(image.size, "Gray", 8, *_deflate(image.getchannel("A"), "L"))
    if image.mode in ("I", "F"):
        image = _to_eight_bits(image)
    elif image.mode not in SPACES:
        image = image.convert("RGB")
    bits = 1 if image.mode == "1" else 8
    encoded = _deflate(image, image.mode)
    return Pixels(image.size, SPACES[image.mode], bits, *encoded, alpha=alpha, upright=upright)


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """PDF has no 32-bit samples, and such a file does not say what range it uses."""
    low, high = cast(tuple[float, float], image.getextrema())
    if low == high:
        return Image.new("L", image.size, 255)
    return image.convert("F").point(lambda value: (value - low) * (255 / (high - low))).convert("L")


def _deflate(image: Image.Image, layout: str) -> tuple[str, bytes]:
    compressor, rows = zlib.compressobj(3), max(1, BAND_PIXELS // image.width)
    bands = (
        image.crop((0, top, image.width, min(top + rows, image.height)))
        for top in range(0, image.height, rows)
    )
    parts = [compressor.compress(band.tobytes("raw", layout)) for band in bands]
    return "/Filter/FlateDecode", b"".join([*parts, compressor.flush()])

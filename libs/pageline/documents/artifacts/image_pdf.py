"""Wrap an image's frames in a PDF, a page each.

PDF libraries hold every new stream in memory until they save, so this writes the few objects that
are needed straight to the file.
"""

import math
import zlib
from contextlib import closing
from pathlib import Path
from typing import IO

from pageline.documents.artifacts.pixels import Pixels, frame_pixels
from pageline.documents.images import ImageFrame, decoding, open_frames

PLACEMENTS = {
    1: (1, 0, 0, 1, 0, 0),
    2: (-1, 0, 0, 1, 1, 0),
    3: (-1, 0, 0, -1, 1, 1),
    4: (1, 0, 0, -1, 0, 1),
    5: (0, -1, -1, 0, 1, 1),
    6: (0, -1, 1, 0, 0, 1),
    7: (0, 1, 1, 0, 0, 0),
    8: (0, 1, -1, 0, 1, 0),
}
"""For each EXIF orientation, the matrix that shows the stored pixels upright in a unit square."""
PROFILE_SPACES = {"Gray": (b"GRAY", 1), "RGB": (b"RGB ", 3), "CMYK": (b"CMYK", 4)}
MAX_PAGE_UNITS = 14400
PAGE_TREE = 1


class ObjectWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = {PAGE_TREE: 0}
        file.write(b"%PDF-1.6\n%\xe2\xe3\xcf\xd3\n")

    def add(self, entries: str, stream: bytes | None = None, number: int | None = None) -> str:
        """Write a dictionary or a stream, and return a reference to it."""
        number = number or len(self._offsets) + 1
        self._offsets[number] = self._file.tell()
        if stream is None:
            self._file.write(f"{number} 0 obj\n<<{entries}>>\nendobj\n".encode())
        else:
            head = f"{number} 0 obj\n<<{entries}/Length {len(stream)}>>\nstream\n"
            self._file.writelines((head.encode(), stream, b"\nendstream\nendobj\n"))
        return f"{number} 0 R"

    def finish(self, pages: list[str]) -> None:
        tree = self.add(f"/Type/Pages/Count {len(pages)}/Kids[{' '.join(pages)}]", None, PAGE_TREE)
        root = self.add(f"/Type/Catalog/Pages {tree}")
        size, start = len(self._offsets) + 1, self._file.tell()
        table = "".join(f"{offset:010} 00000 n \n" for offset in self._offsets.values())
        self._file.write(
            f"xref\n0 {size}\n0000000000 65535 f \n{table}"
            f"trailer\n<</Size {size}/Root {root}>>\nstartxref\n{start}\n%%EOF\n".encode()
        )


def write_image_pdf(source: Path, target: IO[bytes]) -> None:
    objects, pages = ObjectWriter(target), []
    with decoding(), closing(open_frames(source)) as frames, source.open("rb") as file:
        for frame, image in frames:
            pixels = frame_pixels(image, file)
            picture = _add_image(objects, pixels, image.info.get("icc_profile"))
            pages.append(_add_page(objects, frame, picture, pixels.upright))
    objects.finish(pages)


def _add_page(objects: ObjectWriter, frame: ImageFrame, picture: str, upright: bool) -> str:
    unit = math.ceil(max(frame.width, frame.height) / MAX_PAGE_UNITS)
    width, height = f"{frame.width / unit:.4f}", f"{frame.height / unit:.4f}"
    placement = " ".join(map(str, PLACEMENTS[1 if upright else frame.orientation]))
    content = objects.add("", f"q {width} 0 0 {height} 0 0 cm {placement} cm /Scan Do Q".encode())
    return objects.add(
        f"/Type/Page/Parent {PAGE_TREE} 0 R/MediaBox[0 0 {width} {height}]/UserUnit {unit}"
        f"/Resources<</XObject<</Scan {picture}>>>>/Contents {content}"
    )


def _add_image(objects: ObjectWriter, pixels: Pixels, profile: object = None) -> str:
    space = f"/Device{pixels.space}"
    signature, channels = PROFILE_SPACES[pixels.space]
    if isinstance(profile, bytes) and profile[16:20] == signature:
        entries = f"/N {channels}/Alternate{space}/Filter/FlateDecode"
        space = f"[/ICCBased {objects.add(entries, zlib.compress(profile))}]"
    if pixels.palette:
        space = f"[/Indexed{space} {len(pixels.palette) // 3 - 1}<{pixels.palette.hex()}>]"
    mask = f"/SMask {_add_image(objects, pixels.alpha)}" if pixels.alpha else ""
    return objects.add(
        f"/Type/XObject/Subtype/Image/Width {pixels.size[0]}/Height {pixels.size[1]}"
        f"/ColorSpace{space}/BitsPerComponent {pixels.bits}{pixels.encoding}{mask}",
        pixels.data,
    )

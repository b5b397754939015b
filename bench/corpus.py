"""The documents that a benchmark reads: a folder's, or drawn ones."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pypdfium2
from PIL import Image

from bench import pages

_IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_DRAWN = range(30)


class Document(NamedTuple):
    path: Path
    pages: int
    typed: bool = False
    missing_dpi: int | None = None


def find_documents(folders: Iterable[Path]) -> list[Document]:
    files = (file for folder in folders for file in sorted(folder.rglob("*")))
    return [_describe(file) for file in files if file.suffix.lower() in (".pdf", *_IMAGES)]


def draw_documents(folder: Path, numbers: range = _DRAWN) -> list[Document]:
    for number in numbers:
        (folder / f"letter-{number}.pdf").write_bytes(pages.letters(1, number))
        (folder / f"receipt-{number}.jpg").write_bytes(pages.receipt(number))
        (folder / f"typed-{number}.pdf").write_bytes(pages.typed(1 + number % 3, number))
    return find_documents([folder])


def _describe(file: Path) -> Document:
    if file.suffix.lower() == ".pdf":
        with pypdfium2.PdfDocument(file) as pdf:
            return Document(file, len(pdf), typed=pdf[0].get_textpage().count_chars() > 0)
    with Image.open(file) as image:
        stated = min(image.info.get("dpi", (0,))) > 96
        # As if it were a sheet of paper, or a till roll.
        inches = 8.5 if image.height < 1.5 * image.width else 3.2
        guess = min(600, max(100, round(image.width / inches)))
        return Document(file, getattr(image, "n_frames", 1), missing_dpi=None if stated else guess)

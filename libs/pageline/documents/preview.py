"""One page of a PDF, as a picture for a screen."""

from contextlib import closing
from io import BytesIO

import pypdfium2 as pdfium

_LONGER_SIDE = 1600


def draw_preview(pdf: bytes, number: int) -> bytes:
    jpeg = BytesIO()
    with closing(pdfium.PdfDocument(pdf)) as document:
        document.init_forms()
        page = document[number - 1]
        image = page.render(scale=_LONGER_SIDE / max(page.get_size())).to_pil()
        image.save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()

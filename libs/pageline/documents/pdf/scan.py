"""Take the image of a plain scanned page as it is stored, which is faster than rendering it."""

import io

import pikepdf
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image

from pageline.documents.images import decode_grey, decoding
from pageline.documents.pdf.graphics import Picture
from pageline.documents.pdf.sheet import Sheet

_PLAIN_KEYS = {
    *("/Type", "/Subtype", "/Name", "/Width", "/Height", "/BitsPerComponent", "/ColorSpace"),
    *("/Filter", "/Length", "/Interpolate", "/Intent", "/Metadata"),
}
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
_EDGE_POINTS = 0.5
# By the signs of the placement's a, b, c and d. An image's first row is at y = 1 of its square.
_TURNS = {
    (1, 0, 0, -1): None,
    (0, 1, 1, 0): Image.Transpose.ROTATE_270,
    (-1, 0, 0, 1): Image.Transpose.ROTATE_180,
    (0, -1, -1, 0): Image.Transpose.ROTATE_90,
}


def stored_scan(sheet: Sheet, picture: Picture, size: tuple[int, int]) -> Image.Image | None:
    """Decode the page's only picture, if it is a JPEG that fills the page and nothing alters it."""
    signs = tuple((value > _EDGE_POINTS) - (value < -_EDGE_POINTS) for value in picture.placement)
    edges = zip(picture.box, (0, 0, sheet.width, sheet.height), strict=True)
    if (
        signs[:4] not in _TURNS
        or any(abs(edge - wanted) > _EDGE_POINTS for edge, wanted in edges)
        or raw.FPDFPageObj_HasTransparency(picture.handle)
        or raw.FPDFPageObj_CountMarks(picture.handle) > 0
        or raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(picture.handle)) > 0
        or (stream := _plain_jpeg(sheet, picture)) is None
    ):
        return None
    turn = _TURNS[signs[0], signs[1], signs[2], signs[3]]
    with decoding(), Image.open(io.BytesIO(stream.read_raw_bytes()), formats=["JPEG"]) as image:
        if image.size != picture.size or image.mode == "CMYK":
            return None
        grey = decode_grey(image, size if signs[0] else (size[1], size[0]))
    return grey if turn is None else grey.transpose(turn)


def check_whole(sheet: Sheet, picture: Picture) -> None:
    """PDFium shows what there is of a JPEG that was cut short, and leaves the rest of it empty."""
    image = pdfium.PdfObject(picture.handle, page=sheet.page)
    if image.get_filters(skip_simple=True) == ["DCTDecode"]:
        data = bytes(image.get_data(decode_simple=True))
        if data.find(_END_OF_IMAGE, max(0, data.rfind(_START_OF_SCAN))) < 0:
            with decoding(), Image.open(io.BytesIO(data), formats=["JPEG"]) as jpeg:
                jpeg.load()


def _plain_jpeg(sheet: Sheet, picture: Picture) -> pikepdf.Stream | None:
    resources = sheet.keys.get("/Resources")
    objects = resources.get("/XObject") if isinstance(resources, pikepdf.Dictionary) else None
    if not isinstance(objects, pikepdf.Dictionary) or len(objects) != 1:
        return None
    ((_, stream),) = objects.items()
    if not isinstance(stream, pikepdf.Stream) or not set(stream.keys()) <= _PLAIN_KEYS:
        return None
    space = stream.get("/ColorSpace")
    family = space[0] if isinstance(space, pikepdf.Array) and len(space) else space
    plain = (
        family in ("/DeviceGray", "/DeviceRGB", "/ICCBased")
        and stream.get("/Filter") in ("/DCTDecode", pikepdf.Array([pikepdf.Name.DCTDecode]))
        and stream.get("/Width") == picture.size[0]
    )
    return stream if plain else None

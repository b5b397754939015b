"""Decide how one PDF page is read: from its typed text, from pixels, or from both."""

from contextlib import closing

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image

from pageline.documents import pixels, resolution
from pageline.documents.layout import arrange
from pageline.documents.model import Limits, Line, Origin, Page, Raster
from pageline.documents.pdf.fields import with_fields
from pageline.documents.pdf.graphics import Graphics, Picture, find_graphics
from pageline.documents.pdf.scan import check_whole, stored_scan
from pageline.documents.pdf.sheet import Sheet
from pageline.documents.pdf.text import TypedText, typed_text
from pageline.documents.quads import Box, bounds
from pageline.errors import Reason, RejectError

_SMALLEST_PICTURE_POINTS = 5
_OUTLINE_MARGIN_POINTS = 10
"""Room for the letters beside an outline that are too plain to be noticed, such as I and l."""
_WORD_MARGIN_POINTS = 2
_LEAST_INKED_SHARE = 0.8
_TYPED_PAGE_WORDS = 40
_MOST_LOGOS = 4
_LARGEST_LOGO_POINTS = 100


def prepare_pdf_page(sheet: Sheet, number: int, limits: Limits) -> Page | Raster:
    graphics = find_graphics(sheet)
    for picture in graphics.pictures:
        resolution.check_image_size(picture.size, limits)
    text = typed_text(sheet) if graphics.texts else TypedText()
    regions = _regions(sheet, graphics, text)
    lines = text.seen
    if (
        regions
        or text.unseen
        or (not lines and (graphics.shapes or graphics.texts or graphics.pictures))
    ):
        grey = _untyped_pixels(sheet, graphics, text)
        unread = grey
        if text.unseen and _lies_on_ink(grey, sheet, text.unseen):
            lines = lines + text.unseen
            unread = _erased(grey, sheet, text.unseen)
        elif lines:
            grey = unread = _only(grey, sheet, regions)
        if pixels.has_ink(unread):
            typed = tuple(with_fields(lines, sheet))
            return pixels.pack(number, sheet.width, sheet.height, grey, typed)
    lines = with_fields(lines, sheet)
    origin = Origin.TYPED if lines else Origin.BLANK
    return Page(number, sheet.width, sheet.height, origin, arrange(lines))


def _regions(sheet: Sheet, graphics: Graphics, text: TypedText) -> list[Box]:
    """Where the page may show words that its typed text does not hold."""
    boxes = [picture.box for picture in graphics.pictures]
    sides = [min(box.right - box.left, box.bottom - box.top) for box in boxes]
    # Thin pictures are rules, unless they are the strips of one scan.
    if sum(sides) < 20 * _SMALLEST_PICTURE_POINTS:
        boxes = [
            b for b, side in zip(boxes, sides, strict=True) if side >= _SMALLEST_PICTURE_POINTS
        ]
    if len(boxes) <= _MOST_LOGOS and sum(map(len, text.seen)) >= _TYPED_PAGE_WORDS:
        boxes = [box for box in boxes if not _is_logo(box, sheet)]
    drawn = (*graphics.outlines, *text.unreadable)
    return boxes + [_widened(box, _OUTLINE_MARGIN_POINTS) for box in drawn]


def _is_logo(box: Box, sheet: Sheet) -> bool:
    """In the letterhead, too small for an address or a label, and too squat for a line of text."""
    short, long = sorted((box.right - box.left, box.bottom - box.top))
    return box.bottom < sheet.height / 6 and long < min(_LARGEST_LOGO_POINTS, 3 * short)


def _untyped_pixels(sheet: Sheet, graphics: Graphics, text: TypedText) -> Image.Image:
    size = resolution.raster_size(sheet.width, sheet.height, _dpi(sheet, graphics, text))
    alone = len(graphics.pictures) == 1 and not graphics.shapes and not text.unreadable
    if alone and (grey := stored_scan(sheet, graphics.pictures[0], size)):
        return grey
    if any(0 in picture.size for picture in graphics.pictures):
        raise RejectError(Reason.MALFORMED, "an image in the PDF is damaged")
    for picture in _scans(sheet, graphics):
        check_whole(sheet, picture)
    for handle in text.taken:
        raw.FPDFPageObj_SetIsActive(handle, False)
    with closing(pdfium.PdfBitmap.new_native(*size, raw.FPDFBitmap_Gray)) as bitmap:
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, *size)
        raw.FPDF_RenderPageBitmap(bitmap, sheet.page, 0, 0, *size, 0, raw.FPDF_ANNOT)
        rendered: Image.Image = bitmap.to_pil().copy()
    if not pixels.has_ink(rendered):
        _check_decodable(graphics)
    return rendered


def _check_decodable(graphics: Graphics) -> None:
    """PDFium silently leaves out an image that it cannot decode."""
    for picture in graphics.pictures:
        bitmap = raw.FPDFImageObj_GetBitmap(picture.handle)
        if not bitmap:
            raise RejectError(Reason.MALFORMED, "an image in the PDF is damaged")
        raw.FPDFBitmap_Destroy(bitmap)


def _scans(sheet: Sheet, graphics: Graphics) -> list[Picture]:
    least_area = sheet.width * sheet.height / 4
    return [picture for picture in graphics.pictures if picture.area > least_area]


def _dpi(sheet: Sheet, graphics: Graphics, text: TypedText) -> float:
    """A scan's own resolution, which spares it resampling, or else one that suits drawn text."""
    scans = [picture.dpi for picture in _scans(sheet, graphics)]
    if not scans:
        return resolution.READING_DPI
    finest = max(picture.dpi for picture in graphics.pictures)
    floor = resolution.READING_DPI if graphics.outlines or text.unreadable else finest
    return max(*scans, min(floor, resolution.READING_DPI))


def _lies_on_ink(grey: Image.Image, sheet: Sheet, lines: list[Line]) -> bool:
    """Invisible text counts only where the page shows something in its place."""
    words = [word for line in lines for word in line]
    sample = words[:: len(words) // 50 + 1]
    crops = (grey.crop(_in_pixels(bounds(word.quad), grey, sheet)) for word in sample)
    inked = sum(0 not in crop.size and pixels.has_ink(crop) for crop in crops)
    return inked >= _LEAST_INKED_SHARE * len(sample)


def _erased(grey: Image.Image, sheet: Sheet, lines: list[Line]) -> Image.Image:
    rest = grey.copy()
    paper = pixels.paper_tone(grey)
    for line in lines:
        for word in line:
            box = _widened(bounds(word.quad), _WORD_MARGIN_POINTS)
            rest.paste(paper, _in_pixels(box, grey, sheet))
    return rest


def _only(grey: Image.Image, sheet: Sheet, regions: list[Box]) -> Image.Image:
    """Clear all else: the rules and shading of emptied tables would be read as stray marks."""
    kept = Image.new("L", grey.size, pixels.WHITE)
    for region in regions:
        box = _in_pixels(region, grey, sheet)
        kept.paste(grey.crop(box), box)
    return kept


def _widened(box: Box, margin: float) -> Box:
    return Box(box.left - margin, box.top - margin, box.right + margin, box.bottom + margin)


def _in_pixels(box: Box, grey: Image.Image, sheet: Sheet) -> tuple[int, int, int, int]:
    scale = grey.width / sheet.width
    left, right = (min(grey.width, max(0, round(x * scale))) for x in (box.left, box.right))
    top, bottom = (min(grey.height, max(0, round(y * scale))) for y in (box.top, box.bottom))
    return left, top, right, bottom

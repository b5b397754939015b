"""A loaded PDF page, and where its coordinates land on the page as displayed."""

import pikepdf
import pypdfium2 as pdfium

from pageline.documents.quads import Affine, bounds, box_quad, rotation


class Sheet:
    def __init__(self, page: pdfium.PdfPage, keys: pikepdf.Object, user_unit: float) -> None:
        self.page = page
        self.keys = keys
        """The page's dictionary."""
        self.width: float = page.get_width() * user_unit
        self.height: float = page.get_height() * user_unit
        turned = Affine(a=user_unit, d=-user_unit).then(rotation(page.get_rotation()))
        corner = bounds(turned.apply(box_quad(*page.get_bbox())))
        self.to_display = turned.then(Affine(e=-corner.left, f=-corner.top))

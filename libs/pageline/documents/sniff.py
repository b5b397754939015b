"""Tell a file's type from its first bytes."""

import re

from pageline.errors import Reason, RejectError

HEAD_BYTES = 1032
"""PDF readers look for the 8-byte header at any offset up to 1,024."""

PDF = "application/pdf"

_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/tiff": rb"II[*+]\0|MM\0[*+]",
    # AVIF shares the general brands, mif1 and msf1, but never lists an HEVC one after them.
    "image/heic": rb"....ftyp(m[is]f1(....){1,8})?he[iv][cxms]",
    "image/webp": rb"RIFF....WEBP",
    "image/gif": rb"GIF8[79]a",
    # Two letters could start any text, so the size of the header must fit too.
    "image/bmp": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
}
_ZIP_SIGNATURE = b"PK\3\4"  # Reading only the first PDF in an archive would lose the others.
_PDF_HEADER = re.compile(rb"%PDF-\d")


def media_type(head: bytes) -> str:
    """Name the type of the file that starts with `head`: its first HEAD_BYTES, or all of it."""
    if not head:
        raise RejectError(Reason.EMPTY, "the file has no bytes")
    # Images come first, because their metadata may quote a PDF header.
    for name, signature in _IMAGE_SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return name
    if _PDF_HEADER.search(head[: HEAD_BYTES - 2]) and not head.startswith(_ZIP_SIGNATURE):
        return PDF
    raise RejectError(
        Reason.UNSUPPORTED_TYPE, "the content is not PDF, PNG, JPEG, TIFF, HEIC, WebP, BMP or GIF"
    )

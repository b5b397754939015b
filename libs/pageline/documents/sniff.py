"""Tell a file's type from its first bytes."""

import re

from pageline.errors import Reason, RejectError

HEAD_BYTES = 1032
"""PDF readers look for the 8-byte header at any offset up to 1,024."""

PDF = "application/pdf"

_IMAGE_SIGNATURES = {
    "image/png": (b"\x89PNG\r\n\x1a\n",),
    "image/jpeg": (b"\xff\xd8\xff",),
    "image/tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
}
_ZIP_SIGNATURE = b"PK\3\4"  # Reading only the first PDF in an archive would lose the others.
_PDF_HEADER = re.compile(rb"%PDF-\d")


def media_type(head: bytes) -> str:
    """Name the type of the file that starts with `head`: its first HEAD_BYTES, or all of it."""
    if not head:
        raise RejectError(Reason.EMPTY, "the file has no bytes")
    # Images come first, because their metadata may quote a PDF header.
    for name, signatures in _IMAGE_SIGNATURES.items():
        if head.startswith(signatures):
            return name
    if _PDF_HEADER.search(head[: HEAD_BYTES - 2]) and not head.startswith(_ZIP_SIGNATURE):
        return PDF
    raise RejectError(Reason.UNSUPPORTED_TYPE, "the content is not PDF, PNG, JPEG or TIFF")

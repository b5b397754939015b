import pytest

from pageline.documents.sniff import HEAD_BYTES, media_type
from pageline.errors import Reason, RejectError
from tests.documents.drawing import encoded, scan


@pytest.mark.parametrize("kind", ["png", "jpeg", "tiff", "webp", "gif", "bmp"])
def test_an_image_is_known_by_its_content_even_if_it_quotes_a_pdf_header(kind):
    assert media_type(encoded(scan(), kind)[:100] + b"%PDF-1.7") == f"image/{kind}"


@pytest.mark.parametrize("junk", [b"", b"\xef\xbb\xbf\r\n", b" " * 1024])
def test_a_pdf_may_start_with_junk(junk):
    assert media_type((junk + b"%PDF-1.7\n1 0 obj")[:HEAD_BYTES]) == "application/pdf"


@pytest.mark.parametrize(
    ("head", "reason"),
    [
        (b"", Reason.EMPTY),
        (b"<html>502 Bad Gateway</html>", Reason.UNSUPPORTED_TYPE),
        (b"BMW parts list, March to May", Reason.UNSUPPORTED_TYPE),
        (b"RIFF\0\0\0\0WAVEfmt ", Reason.UNSUPPORTED_TYPE),
        (b"\0\0\0\x1cftypmif1\0\0\0\0mif1avifmiaf", Reason.UNSUPPORTED_TYPE),
        (b" " * 1025 + b"%PDF-1.7", Reason.UNSUPPORTED_TYPE),
        (b"PK\x03\x04 stored.pdf %PDF-1.7", Reason.UNSUPPORTED_TYPE),
    ],
)
def test_anything_else_is_refused_with_its_reason(head, reason):
    with pytest.raises(RejectError) as refusal:
        media_type(head)
    assert refusal.value.reason == reason

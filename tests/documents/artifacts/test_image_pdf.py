import pikepdf
import pytest
from PIL import Image, ImageChops, ImageOps, ImageStat

from tests.documents.artifacts.publishing import line, page, poppler_text, publish, render
from tests.documents.drawing import HEIC, scan

SIZE = (203, 120)


def picture(mode):
    image = Image.new("RGB", SIZE, "white")
    image.paste("black", (0, 0, 80, 40))
    image.paste("yellow" if mode == "1" else "red", (120, 80, 200, 120))
    if mode == "I;16":
        return image.convert("L").convert("I").point(lambda value: value * 257).convert(mode)
    return image.convert(mode, dither=Image.Dither.NONE)


def publish_image(tmp_path, image, kind, **options):
    image.save(tmp_path / "source", kind, dpi=(100, 100), **options)
    return publish(tmp_path / "source", page(line("Total"))) / "pdf"


def assert_shows(pdf, image, index=0):
    shown = render(pdf, index)
    assert shown.width / shown.height == pytest.approx(image.width / image.height, rel=0.05)
    difference = ImageChops.difference(shown.resize(image.size), image.convert("RGB"))
    assert max(ImageStat.Stat(difference).mean) < 15


def stored(file):
    with pikepdf.open(file) as pdf:
        return pdf.pages[0].Resources.XObject.Scan.read_raw_bytes()


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *(("JPEG", mode, {}) for mode in ("L", "RGB", "CMYK")),
        *(("PNG", mode, {}) for mode in ("1", "L", "P", "RGB", "I;16")),
        *(("TIFF", mode, {"compression": "jpeg", "strip_size": 10**6}) for mode in ("L", "YCbCr")),
        ("TIFF", "1", {"compression": "group4"}),
        ("TIFF", "1", {"compression": "group4", "tiffinfo": {262: 0}}),
    ],
)
def test_compressed_pixels_are_passed_through(tmp_path, kind, mode, options):
    pdf = publish_image(tmp_path, picture(mode), kind, **options)
    assert stored(pdf)[-60:] in (tmp_path / "source").read_bytes()
    assert_shows(pdf, picture("L" if mode == "I;16" else mode))
    assert poppler_text(pdf).strip() == "Total"


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        *((mode, {"compression": "tiff_lzw"}) for mode in ("1", "L", "P", "RGB", "I;16", "F")),
        ("1", {"compression": "group3"}),
        ("1", {"compression": "group4", "strip_size": 500}),
        ("1", {"compression": "group4", "tiffinfo": {266: 2}}),
    ],
)
def test_other_tiffs_look_the_same(tmp_path, mode, options):
    pdf = publish_image(tmp_path, picture(mode), "TIFF", **options)
    assert_shows(pdf, picture("L" if mode == "I;16" else mode))


@pytest.mark.parametrize("orientation", range(5, 9))
def test_an_uncompressed_sideways_tiff_is_not_scrambled(tmp_path, orientation):
    image = picture("L")
    image.getexif()[274] = orientation
    pdf = publish_image(tmp_path, image, "TIFF", exif=image.getexif())
    assert_shows(pdf, ImageOps.exif_transpose(image))


@pytest.mark.parametrize(
    ("kind", "options", "codec"),
    [
        ("WEBP", {}, "/DCTDecode"),
        ("WEBP", {"lossless": True}, "/FlateDecode"),
        ("BMP", {}, "/FlateDecode"),
        ("GIF", {"save_all": True, "append_images": [picture("L")]}, "/FlateDecode"),
    ],
)
def test_only_a_lossy_source_gets_a_lossy_copy(tmp_path, kind, options, codec):
    file = publish_image(tmp_path, picture("RGB"), kind, **options)
    assert_shows(file, picture("RGB"))
    with pikepdf.open(file) as pdf:
        assert [sheet.Resources.XObject.Scan.Filter for sheet in pdf.pages] == [codec]


def test_each_picture_of_a_heic_becomes_an_upright_jpeg_page(tmp_path):
    (tmp_path / "source").write_bytes(HEIC)
    pdf = publish(tmp_path / "source", page(line("one")), page(line("two"), number=2)) / "pdf"
    assert_shows(pdf, scan())
    assert_shows(pdf, scan(["Second picture"]).crop((0, 0, 600, 200)), 1)
    assert stored(pdf).startswith(b"\xff\xd8")


def test_recompression_loses_nothing(tmp_path):
    image = Image.effect_mandelbrot(SIZE, (-2, -1, 1, 1), 100)
    with pikepdf.open(publish_image(tmp_path, image, "TIFF")) as pdf:
        assert pdf.pages[0].Resources.XObject.Scan.read_bytes() == image.tobytes()


def test_transparent_pixels_show_as_paper(tmp_path):
    ink = Image.new("RGBA", SIZE, (0, 0, 0, 0))
    ink.putalpha(ImageOps.invert(picture("1").convert("L")))
    assert_shows(publish_image(tmp_path, ink, "PNG"), picture("1"))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("kind", "options"),
    [("JPEG", {}), ("PNG", {}), ("TIFF", {}), ("TIFF", {"compression": "group4"}), ("WEBP", {})],
)
def test_exif_orientation_is_applied_once(tmp_path, orientation, kind, options):
    image = picture("1")
    image.getexif()[274] = orientation
    pdf = publish_image(tmp_path, image, kind, exif=image.getexif(), **options)
    assert_shows(pdf, ImageOps.exif_transpose(image))


def test_each_frame_becomes_a_page(tmp_path):
    first, second = picture("RGB"), picture("L").transpose(Image.Transpose.ROTATE_90)
    first.save(tmp_path / "source", "TIFF", save_all=True, append_images=[second])
    folder = publish(tmp_path / "source", page(line("one")), page(line("two"), number=2))
    assert poppler_text(folder / "pdf").split() == ["one", "two"]
    assert_shows(folder / "pdf", first)
    assert_shows(folder / "pdf", second, 1)
    assert {path.name for path in folder.iterdir()} == {"text", "words", "pdf"}

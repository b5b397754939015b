import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin

from pageline.documents.images import ImageFrame, image_frames
from pageline.documents.model import Limits, Origin, Page, Raster
from pageline.documents.pages import measure_pages, prepare_page
from pageline.documents.pixels import unpack
from pageline.errors import Reason, RejectError
from tests.documents.drawing import (
    DPI,
    HEIC,
    SIZE,
    TEXT,
    encoded,
    prepare,
    read,
    scan,
    stored,
    text_of,
)

STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def assert_is_the_clean_scan(raster):
    assert (raster.width, raster.height) == pytest.approx(SIZE)
    assert np.abs(np.asarray(unpack(raster), float) - np.asarray(scan())).mean() < 2


def transparent():
    return Image.merge("LA", (Image.new("L", scan().size), ImageOps.invert(scan())))


def deep(top):
    return Image.fromarray((np.asarray(scan()) / 255 * top).astype(np.uint16))


@pytest.mark.parametrize(
    ("draw", "kind"),
    [
        (transparent, "PNG"),
        (lambda: transparent().convert("RGBA").quantize(), "PNG"),
        (lambda: scan().convert("RGB").quantize(), "PNG"),
        (lambda: scan().convert("CMYK"), "JPEG"),
        (lambda: scan().convert("CMYK"), "TIFF"),
        (scan, "BMP"),
        (lambda: deep(65535), "PNG"),
        (lambda: deep(4095), "TIFF"),
    ],
)
def test_every_pixel_format_gives_the_clean_scan(tmp_path, draw, kind):
    assert_is_the_clean_scan(prepare(tmp_path, encoded(draw(), kind, dpi=DPI)))


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(
    ("kind", "options"),
    [("JPEG", {}), ("PNG", {}), ("TIFF", {}), ("TIFF", {"compression": "tiff_lzw"})],
)
def test_exif_orientation_is_applied_once(tmp_path, kind, options, orientation):
    if options and orientation in (0, 9):
        orientation = 1  # libtiff refuses to write an invalid one.
    image = scan().transpose(STORED_AS[orientation]) if orientation in STORED_AS else scan()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encoded(image, kind, dpi=DPI, exif=exif, **options)
    assert_is_the_clean_scan(prepare(tmp_path, data))
    valid = orientation if orientation in STORED_AS else 1
    assert image_frames(stored(tmp_path, data)) == [ImageFrame(0, *SIZE, valid)]


@pytest.mark.parametrize("kind", ["WEBP", "GIF", "PNG"])
def test_an_animation_is_one_page_that_shows_its_first_frame(tmp_path, kind):
    data = encoded(scan(), kind, save_all=True, append_images=[scan(["Later"])])
    assert [text_of(page) for page in read(tmp_path, data)] == [TEXT]


def test_each_picture_of_a_heic_is_a_page_and_is_turned_once(tmp_path):
    assert [text_of(page) for page in read(tmp_path, HEIC)] == [TEXT, "Second picture"]
    upright = np.asarray(unpack(prepare(tmp_path, HEIC)), float)
    assert np.abs(upright - np.asarray(scan())).mean() < 3


@pytest.mark.parametrize("share", [0.01, 0.3, 0.9])
def test_a_heic_cut_short_is_malformed(tmp_path, share):
    with pytest.raises(RejectError, match=Reason.MALFORMED):
        read(tmp_path, HEIC[: int(len(HEIC) * share)])


def test_a_webp_has_half_the_pixel_limit(tmp_path):
    path = stored(tmp_path, encoded(Image.new("L", (1100, 1000)), "WEBP"))
    assert len(measure_pages(path, Limits(max_page_megapixels=4))) == 1
    with pytest.raises(RejectError, match=Reason.PAGE_TOO_LARGE):
        measure_pages(path, Limits(max_page_megapixels=2))


def test_fax_pixels_are_made_square(tmp_path):
    fax = scan().resize((1000, 200))
    assert_is_the_clean_scan(prepare(tmp_path, encoded(fax, "TIFF", dpi=(200, 100))))


@pytest.mark.parametrize("tag", [{}, {"dpi": (1, 1)}, {"dpi": (72, 72)}, {"dpi": (30000, 30000)}])
def test_a_missing_or_silly_resolution_gives_a_letter_page_and_loses_no_pixels(tmp_path, tag):
    raster = prepare(tmp_path, encoded(scan().resize((1700, 2200)), "JPEG", **tag))
    assert (raster.width, raster.height, raster.columns) == (612, 792, 1700)


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_a_600_dpi_scan_is_measured_and_read_at_300(tmp_path, kind):
    path = stored(tmp_path, encoded(scan().resize((4001, 4001)), kind, dpi=(600, 600)))
    raster = prepare_page(path, 1, Limits())
    assert raster.columns == pytest.approx(2000, abs=1)
    assert measure_pages(path, Limits()) == [raster.columns * raster.rows / 1e6]


def test_thumbnails_and_extra_photos_are_not_pages(tmp_path):
    path = tmp_path / "tiff"
    with TiffImagePlugin.AppendingTiffWriter(path, new=True) as tiff:
        for is_thumbnail in (0, 1, 0):
            scan().save(tiff, "TIFF", tiffinfo={ExifTags.Base.NewSubfileType: is_thumbnail})
            tiff.newFrame()
    assert [frame.index for frame in image_frames(path)] == [0, 2]
    photo = encoded(scan(), "MPO", save_all=True, append_images=[scan()])
    assert len(measure_pages(stored(tmp_path, photo), Limits())) == 1


def test_tiff_pages_can_be_prepared_in_any_order(tmp_path):
    data = encoded(scan(), "TIFF", save_all=True, append_images=[scan(()), scan(["7"])])
    path = stored(tmp_path, data)
    kinds = [type(prepare_page(path, n, Limits())) for n in (3, 2, 2, 1, 1, 2)]
    assert kinds == [Raster, Page, Page, Raster, Raster, Page]


def test_grain_is_blank_but_faint_print_is_not(tmp_path):
    grain = np.random.default_rng(1).normal(235, 4, (2200, 1700)).clip(0, 255).astype(np.uint8)
    assert prepare(tmp_path, encoded(Image.fromarray(grain), "JPEG")).origin == Origin.BLANK
    faint = scan(["7"]).point(lambda value: 215 + value * 40 // 255)
    assert isinstance(prepare(tmp_path, encoded(faint, "PNG")), Raster)


@pytest.mark.parametrize("share", [0.01, 0.3, 0.5, 0.67, 0.9])
@pytest.mark.parametrize(
    ("kind", "compression"),
    [
        *((kind, "") for kind in ("JPEG", "PNG", "WEBP", "GIF", "BMP")),
        ("TIFF", "raw"),
        ("TIFF", "group4"),
    ],
)
def test_a_file_cut_short_is_malformed(tmp_path, kind, compression, share):
    image = scan().convert("1") if compression else scan()
    options = {"compression": compression, "save_all": True, "append_images": [image, image]}
    data = encoded(image, kind, **(options if compression else {}))
    with pytest.raises(RejectError) as refusal:
        read(tmp_path, data[: int(len(data) * share)])
    assert refusal.value.reason == Reason.MALFORMED


@pytest.mark.parametrize(
    ("limits", "reason"),
    [
        (Limits(max_pages=1), Reason.TOO_MANY_PAGES),
        (Limits(max_page_megapixels=1), Reason.PAGE_TOO_LARGE),
    ],
)
def test_limits_are_checked_when_measuring(tmp_path, limits, reason):
    large = Image.new("1", (1100, 1000))
    path = stored(tmp_path, encoded(scan(), "TIFF", save_all=True, append_images=[large]))
    assert len(measure_pages(path, Limits(max_pages=2, max_page_megapixels=2))) == 2
    with pytest.raises(RejectError) as refusal:
        measure_pages(path, limits)
    assert refusal.value.reason == reason

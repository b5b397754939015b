"""Draw the scans and PDFs that the reading tests use, and read them as a service does."""

import io
import zlib
from pathlib import Path

import pikepdf
from pikepdf import Dictionary, Name
from PIL import Image, ImageDraw, ImageFont

from pageline.documents.model import Limits, Raster
from pageline.documents.pages import measure_pages, prepare_page
from pageline.documents.recipes import choose_recipe
from pageline.documents.recognition import recognize_page

RECIPE = choose_recipe(("eng",))
LINES = (
    "Please pay the balance within thirty days",
    "Freight and packing come to 4827 dollars",
    "The courier signed for seven cartons",
)
TEXT = "\n".join(LINES)
DPI = (200, 200)
SIZE = (360, 144)
"""Of a scan and of a PDF page, in points."""
HEIC = Path(__file__).with_name("two_pictures.heic").read_bytes()
"""`scan()`, stored sideways with a turn and an EXIF orientation as phones do, then the words
"Second picture", which is the primary image. It is kept because HEVC encoders are GPL."""
FULL_PAGE = "q 360 0 0 144 0 0 cm /Scan Do Q "


def scan(lines=LINES):
    image = Image.new("L", (1000, 400), 255)
    for row, line in enumerate(lines):
        font = ImageFont.load_default(36)
        ImageDraw.Draw(image).text((100, 100 + 70 * row), line, 0, font, anchor="ls")
    return image


def encoded(image, kind, **options):
    data = io.BytesIO()
    image.save(data, kind, **options)
    return data.getvalue()


def typed(lines=LINES, x=36, y=108, mode=0):
    """Content that types these lines, by default where `scan` draws them."""
    shown = " ".join(f"({line}) Tj T*" for line in lines)
    return f"BT /F 13 Tf 25.2 TL {mode} Tr {x} {y} Td {shown} ET "


def add_page(pdf, content, image=None, *, jpeg=False, **keys):
    page = pdf.add_blank_page(page_size=SIZE)
    font = Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
    page.obj.Resources = Dictionary(Font=Dictionary(F=font))
    page.obj.Contents = pdf.make_stream(content.encode("latin-1"))
    if image is not None:
        stream = pdf.make_stream(
            encoded(image, "JPEG", quality=90) if jpeg else zlib.compress(image.tobytes()),
            Subtype=Name.Image,
            Width=image.width,
            Height=image.height,
            BitsPerComponent=8,
            ColorSpace=Name.DeviceGray,
            Filter=Name.DCTDecode if jpeg else Name.FlateDecode,
        )
        page.obj.Resources.XObject = Dictionary(Scan=stream)
    for key, value in keys.items():
        page.obj[f"/{key}"] = value
    return page.obj


def saved(pdf, **options):
    data = io.BytesIO()
    pdf.save(data, **options)
    return data.getvalue()


def one_page(content, image=None, **keys):
    with pikepdf.new() as pdf:
        add_page(pdf, content, image, **keys)
        return saved(pdf)


def stored(folder, data):
    path = folder / str(len(list(folder.iterdir())))
    path.write_bytes(data)
    return path


def prepare(folder, data, number=1):
    return prepare_page(stored(folder, data), number, Limits())


def read(folder, data):
    path = stored(folder, data)
    numbers = range(1, len(measure_pages(path, Limits())) + 1)
    pages = (prepare_page(path, number, Limits()) for number in numbers)
    return [recognize_page(page, RECIPE) if isinstance(page, Raster) else page for page in pages]


def text_of(page):
    return "\n".join(" ".join(word.text for word in line) for line in page.lines)

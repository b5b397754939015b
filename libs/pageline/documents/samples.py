"""Made-up documents for the demo and the tests: python -m pageline.documents.samples FOLDER"""

import io
import random
import time
from collections.abc import Sequence
from pathlib import Path

import click
import pikepdf
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

# A line that starts with "# " is a heading, "-" is a rule, and what follows a tab is set right.
INVOICE = """\
# Harbourlight Office Supply
18 Quay Road, Eastmere
-
# Invoice 20418
Billed to Fernhollow Clinic\tIssued 3 March 2026
Order 7731\tDue 2 April 2026
-
Copy paper, 20 reams\t96.00
Toner cartridges, 4 black\t248.00
Archive boxes, 30 large\t67.50
Delivery\t12.00
-
Subtotal\t423.50
Tax at 20%\t84.70
# Total due\t508.20

Please quote the invoice number with your payment."""

RECEIPT = """\
# Copper Kettle Grocers
42 Mill Lane, Eastmere
14 March 2026\t09:41
-
Ground coffee\t6.40
Whole milk\t1.35
Rye bread\t3.10
Apples\t2.85
Paper towels\t4.20
-
# Total\t17.90
Paid by card\t17.90

Thank you for shopping with us"""

REFERRAL = """\
# Fernhollow Clinic
Fax to Larkspur Imaging Centre\tPage 1 of 2
-
# Referral 58213
Patient number 904417
Date of referral 9 March 2026
Priority routine

Please arrange a scan of the left knee. The patient has had
pain and swelling for six weeks after a fall, and has not
improved with rest and physiotherapy.\f\
# Clinical notes
Referral 58213\tPage 2 of 2
-
No earlier surgery on this joint. No implants.
No known allergies.

Please send the report to the clinic within ten working days."""

STATEMENT = """\
# Tidewater Freight
Statement of account for March 2026

Opening balance\t1,240.00
Shipment 3318, two pallets\t385.00
Shipment 3352, one pallet\t210.00
Payment received\t-1,240.00

# Closing balance\t595.00"""

DELIVERY_NOTE = """\
# Larkspur Medical Stores
Delivery note 6094\t17 March 2026
-
Deliver to Fernhollow Clinic, 5 Orchard Street, Eastmere

Examination gloves, medium\t12 boxes
Sterile dressings\t40 packs
Couch rolls\t18 rolls
-
All goods were received in good condition."""

DPI = 200
A4 = (1654, 2339)
TILL_ROLL = (720, 900)


def draw_page(lines: Sequence[str]) -> Image.Image:
    """A small, clean page that is quick to recognise. Save it at 200 dpi."""
    font = ImageFont.load_default(36)
    width = max([600, *(round(font.getlength(line)) + 100 for line in lines)])
    page = Image.new("L", (width, max(200, 100 + 56 * len(lines))), 255)
    for row, line in enumerate(lines):
        ImageDraw.Draw(page).text((50, 50 + 56 * row), line, font=font, fill=0)
    page.info["dpi"] = (DPI, DPI)
    return page


def draw_samples(folder: Path) -> list[Path]:
    """Write one document of each common kind. Every run gives the same bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    names = ("invoice.png", "receipt.jpg", "referral-fax.tif", "statement.pdf", "delivery-note.pdf")
    invoice, receipt, fax, statement, note = paths = [folder / name for name in names]
    _scan(_print(INVOICE, A4), tilt=0.3).save(invoice, dpi=(DPI, DPI))
    _scan(_print(RECEIPT, TILL_ROLL), tilt=-0.5).save(receipt, dpi=(DPI, DPI), quality=80)
    first, second = (
        _print(text, (1728, 2200)).convert("1", dither=Image.Dither.NONE)
        for text in REFERRAL.split("\f")
    )
    first.save(fax, save_all=True, append_images=[second], compression="group4", dpi=(204, 196))
    _type(STATEMENT, statement)
    scanned, day = io.BytesIO(), time.strptime("2026-03-17", "%Y-%m-%d")
    _scan(_print(DELIVERY_NOTE, A4), tilt=-0.2).save(
        scanned, "PDF", resolution=DPI, creationDate=day, modDate=day
    )
    note.write_bytes(scanned.getvalue())
    return paths


def _print(text: str, size: tuple[int, int]) -> Image.Image:
    page = Image.new("L", size, 255)
    pen = ImageDraw.Draw(page)
    left = y = size[0] // 11
    right = size[0] - left
    for line in text.splitlines():
        if line == "-":
            pen.line((left, y + 12, right, y + 12), fill=60, width=2)
            y += 40
            continue
        height = 48 if line.startswith("# ") else 34
        font = ImageFont.load_default(height)
        start, _, end = line.removeprefix("# ").partition("\t")
        pen.text((left, y), start, font=font, fill=15)
        pen.text((right, y), end, font=font, fill=15, anchor="ra")
        y += round(height * 1.6)
    return page


def _scan(page: Image.Image, tilt: float) -> Image.Image:
    """Add a scanner's tilt, softness and paper grain."""
    page = page.rotate(tilt, Image.Resampling.BICUBIC, fillcolor=255)
    coarse = (page.width // 8, page.height // 8)
    grain = Image.frombytes("L", coarse, random.Random(0).randbytes(coarse[0] * coarse[1]))
    paper = grain.point(lambda shade: 244 + shade // 64).resize(page.size)
    return ImageChops.multiply(page.filter(ImageFilter.GaussianBlur(0.6)), paper)


def _type(text: str, target: Path) -> None:
    content = []
    for row, line in enumerate(text.splitlines()):
        size = 16 if line.startswith("# ") else 11
        start, _, end = line.removeprefix("# ").partition("\t")
        for x, cell in ((60, start), (535 - 0.6 * size * len(end), end)):
            content.append(f"BT /F {size} Tf {x:.1f} {770 - 24 * row} Td ({cell}) Tj ET")
    name = pikepdf.Name
    font = pikepdf.Dictionary(Type=name.Font, Subtype=name.Type1, BaseFont=name.Courier)
    with pikepdf.new() as pdf:
        page = pdf.add_blank_page(page_size=(595, 842))
        page.obj.Resources = pikepdf.Dictionary(Font=pikepdf.Dictionary(F=font))
        page.obj.Contents = pdf.make_stream("\n".join(content).encode())
        pdf.save(target, deterministic_id=True)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Draw the sample documents into FOLDER and print their paths."""
    for path in draw_samples(folder):
        click.echo(path)


if __name__ == "__main__":
    main()

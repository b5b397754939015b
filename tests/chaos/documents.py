"""Tiny documents, each with text that no other has, and the end that each must come to."""

import io
import random
from dataclasses import dataclass, field

import pikepdf

from pageline.documents.samples import draw_page
from tests.chaos.rig import MERCHANTS
from tests.stack import sha256

_GOOD = {"scan": 72, "fax": 5, "typed": 20}
_BAD = {"broken": 2, "unsupported": 1}
READY, REVOKED = ("ready", None), ("rejected", "merchant_revoked")
_OUTCOMES = {
    "broken": [("rejected", "malformed")],
    "unsupported": [("refused", "unsupported_type")],
    "withdrawn": [("withdrawn", None)],
    "before_revocation": [REVOKED, READY],
    "after_revocation": [("refused", "merchant_revoked")],
}


@dataclass(frozen=True)
class Document:
    number: int
    kind: str
    merchant: str
    lane: str
    over_http: bool
    pages: tuple[str, ...] = field(repr=False)
    data: bytes = field(repr=False)
    fate: str = ""
    """What a fault does to this very document, if that changes its end."""

    @property
    def key(self):
        return self.merchant, sha256(self.data)

    @property
    def outcomes(self):
        """Each state and reason that it may end with."""
        return _OUTCOMES.get(self.fate or self.kind, [READY])

    @property
    def refusal(self):
        return dict(self.outcomes).get("refused")

    @property
    def makes_a_job(self):
        return not self.refusal


def make_document(plan, number, kind=None):
    chance = random.Random(f"{plan.seed}/document/{number}")
    shares = _GOOD | _BAD if plan.bad_files else _GOOD
    kind = kind or chance.choices(list(shares), list(shares.values()))[0]
    count = chance.randint(2, 4) if kind == "fax" else 1
    pages = tuple(f"Order {10 * (10000 + number) + page}" for page in range(count))
    data = {
        "scan": lambda: _drawn(pages, "PNG"),
        "fax": lambda: _drawn(pages, "TIFF", save_all=True, compression="tiff_lzw"),
        "typed": lambda: _typed(pages[0]),
        "broken": lambda: f"%PDF-1.7\n{pages[0]}".encode(),
        "unsupported": pages[0].encode,
    }[kind]()
    merchant, lane = chance.choice(MERCHANTS), chance.choice(("interactive", "batch"))
    return Document(number, kind, merchant, lane, chance.random() < 0.5, pages, data)


def _drawn(pages, kind, **options):
    first, *rest = (draw_page([line]) for line in pages)
    file = io.BytesIO()
    first.save(file, kind, dpi=(200, 200), append_images=rest, **options)
    return file.getvalue()


def _typed(line):
    name, file = pikepdf.Name, io.BytesIO()
    font = pikepdf.Dictionary(Type=name.Font, Subtype=name.Type1, BaseFont=name.Courier)
    with pikepdf.new() as pdf:
        page = pdf.add_blank_page(page_size=(216, 72))
        page.obj.Resources = pikepdf.Dictionary(Font=pikepdf.Dictionary(F=font))
        page.obj.Contents = pdf.make_stream(f"BT /F 12 Tf 20 30 Td ({line}) Tj ET".encode())
        pdf.save(file, deterministic_id=True)
    return file.getvalue()

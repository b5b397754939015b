"""A font that draws nothing and stands for any character."""

import io
from functools import cache

from fontTools.fontBuilder import FontBuilder  # type: ignore[import-untyped]
from fontTools.pens.ttGlyphPen import TTGlyphPen  # type: ignore[import-untyped]
from pikepdf import Dictionary, Name, Pdf

NAME = "PagelineInvisible"
EM = 1000
ASCENT = 800
DESCENT = 200
ADVANCE = 500
SPACE_ADVANCE = 50
"""Narrow, so that the space after a word does not reach into the next."""
LAST_CODE = 0xFFFF
CMAP_BLOCK = 100


class InvisibleFont:
    """Gives each character a two-byte code as it is first met. Call `finish` before saving."""

    def __init__(self, pdf: Pdf) -> None:
        self._pdf = pdf
        self._codes = {" ": "0001", "\ufffd": "0002"}
        self.reference = pdf.make_indirect(
            Dictionary(
                Type=Name.Font,
                Subtype=Name.Type0,
                BaseFont=Name("/" + NAME),
                Encoding=Name("/Identity-H"),
            )
        )

    def encode(self, text: str) -> str:
        """The hexadecimal codes that show this text."""
        return "".join([self._codes.get(letter) or self._add(letter) for letter in text])

    def finish(self) -> None:
        program = _font_program()
        descriptor = Dictionary(
            Type=Name.FontDescriptor,
            FontName=self.reference.BaseFont,
            Flags=4,
            FontBBox=[0, -DESCENT, ADVANCE, ASCENT],
            ItalicAngle=0,
            Ascent=ASCENT,
            Descent=-DESCENT,
            CapHeight=ASCENT,
            StemV=80,
            FontFile2=self._pdf.make_stream(program, Length1=len(program)),
        )
        glyphs = Dictionary(
            Type=Name.Font,
            Subtype=Name.CIDFontType2,
            BaseFont=self.reference.BaseFont,
            CIDSystemInfo=Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
            FontDescriptor=self._pdf.make_indirect(descriptor),
            DW=ADVANCE,
            W=[1, [SPACE_ADVANCE]],
            CIDToGIDMap=self._pdf.make_stream(b"\0\0\0\1" + b"\0\2" * (len(self._codes) - 1)),
        )
        self.reference.DescendantFonts = [self._pdf.make_indirect(glyphs)]
        self.reference.ToUnicode = self._pdf.make_stream(self._unicode_map().encode())

    def _add(self, letter: str) -> str:
        if len(self._codes) == LAST_CODE:
            return self._codes["\ufffd"]
        return self._codes.setdefault(letter, f"{len(self._codes) + 1:04x}")

    def _unicode_map(self) -> str:
        pairs = [f"<{code}> <{key.encode('utf-16-be').hex()}>" for key, code in self._codes.items()]
        lines = [
            "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
            "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def",
            "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
            "1 begincodespacerange <0000> <ffff> endcodespacerange",
        ]
        for start in range(0, len(pairs), CMAP_BLOCK):
            block = pairs[start : start + CMAP_BLOCK]
            lines += [f"{len(block)} beginbfchar", *block, "endbfchar"]
        lines.append("endcmap CMapName currentdict /CMap defineresource pop end end\n")
        return "\n".join(lines)


@cache
def _font_program() -> bytes:
    # A diagonal encloses nothing, yet gives the glyph the extent that pdfium selects text by.
    pen = TTGlyphPen(None)
    pen.moveTo((0, -DESCENT))
    pen.lineTo((ADVANCE, ASCENT))
    pen.closePath()
    empty = TTGlyphPen(None).glyph()
    builder = FontBuilder(EM)
    builder.updateHead(created=0, modified=0)
    builder.setupGlyphOrder([".notdef", "space", "any"])
    builder.setupCharacterMap({ord(" "): "space"})
    builder.setupGlyf({".notdef": empty, "space": empty, "any": pen.glyph()})
    builder.setupHorizontalMetrics(
        {".notdef": (ADVANCE, 0), "space": (SPACE_ADVANCE, 0), "any": (ADVANCE, 0)}
    )
    builder.setupHorizontalHeader(ascent=ASCENT, descent=-DESCENT)
    builder.setupNameTable({"familyName": NAME, "styleName": "Regular", "psName": NAME})
    builder.setupOS2(fsType=0, usWinAscent=ASCENT, usWinDescent=DESCENT)
    builder.setupPost()
    program = io.BytesIO()
    builder.save(program)
    return program.getvalue()

"""Take a PDF page's typed text, and tell which of it cannot be trusted."""

import ctypes
import math
import re
import unicodedata
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import pikepdf
import pypdfium2.raw as raw

from pageline.documents.characters import clean_word, is_right_to_left
from pageline.documents.model import Line, Quad, Word
from pageline.documents.pdf.sheet import Sheet
from pageline.documents.quads import Affine, Box, bounds, box_quad, direction, thickness

_MEANINGLESS = re.compile("[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff\U000f0000-\U0010ffff]")
_SUBSET_TAG = re.compile(rb"^[A-Z]{6}\+")
_SPELLED_OUT = {unicodedata.normalize("NFKC", chr(form)) for form in range(0xFB1D, 0xFEFD)}
_LINE_END_HYPHEN = 2
_MOST_UNMAPPED_SHARE = 0.2
_MOST_BULLETS = 4
UNSEEN_MODES = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)


@dataclass(eq=False, slots=True)
class _Span:
    """One text object: characters with one font and one direction."""

    handle: Any
    font: int
    cos: float
    sin: float
    unseen: bool
    sound: bool = True


@dataclass(slots=True)
class _Token:
    """A word in the making, in the page's own coordinates."""

    spans: list[_Span]
    first: tuple[float, float, float, float]
    last: tuple[float, float, float, float]
    text: str = ""
    ligatures: dict[tuple[float, ...], list[int]] = field(default_factory=dict)
    """By its box, where in the text each glyph of several right-to-left letters starts and ends."""


@dataclass
class TypedText:
    seen: list[Line] = field(default_factory=list)
    unseen: list[Line] = field(default_factory=list)
    """Invisible text, as an earlier OCR pass leaves it."""
    taken: list[Any] = field(default_factory=list)
    """The text objects that these lines come from."""
    unreadable: list[Box] = field(default_factory=list)
    """Where text is shown whose characters are unknown."""


def typed_text(sheet: Sheet) -> TypedText:
    with closing(sheet.page.get_textpage()) as text_page:
        tokens = _tokens(text_page.raw, _fonts_without_map(sheet))
    _spread_doubt(tokens)
    typed = TypedText()
    seen: list[Word] = []
    unseen: list[Word] = []
    for token in tokens:
        quad = sheet.to_display.apply(_quad(token))
        box, span = bounds(quad), token.spans[0]
        x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
        if not (0 <= x <= sheet.width and 0 <= y <= sheet.height):
            continue
        if not span.sound:
            if not span.unseen:
                typed.unreadable.append(box)
        elif text := clean_word(token.text):
            (unseen if span.unseen else seen).append(Word(text, quad, typed=True))
    typed.seen, typed.unseen = _lines(seen), _lines(unseen)
    typed.taken = [s.handle for s in {s for token in tokens for s in token.spans} if s.sound]
    return typed


def _fonts_without_map(sheet: Sheet) -> set[bytes]:
    """Fonts whose codes only number their glyphs. PDFium takes those codes for ASCII."""
    resources = sheet.keys.get("/Resources")
    fonts = resources.get("/Font") if isinstance(resources, pikepdf.Dictionary) else None
    if not isinstance(fonts, pikepdf.Dictionary):
        return set()
    return {
        _SUBSET_TAG.sub(b"", bytes(name)[1:])
        for _, font in fonts.items()
        if isinstance(font, pikepdf.Dictionary)
        and font.get("/Subtype") == "/TrueType"
        and "/ToUnicode" not in font
        and "/Encoding" not in font
        and isinstance(name := font.get("/BaseFont"), pikepdf.Name)
    }


def _tokens(text_page: Any, fonts_without_map: set[bytes]) -> list[_Token]:
    tokens: list[_Token] = []
    spans: dict[int, _Span] = {}
    shown: defaultdict[int, int] = defaultdict(int)
    unmapped: defaultdict[int, list[tuple[_Span, str]]] = defaultdict(list)
    rect = raw.FS_RECTF()
    token = None
    for index in range(raw.FPDFText_CountChars(text_page)):
        code = raw.FPDFText_GetUnicode(text_page, index)
        ends_line = code == _LINE_END_HYPHEN and raw.FPDFText_IsHyphen(text_page, index) == 1
        character = "-" if ends_line else chr(min(code, 0x10FFFF))
        unknown = raw.FPDFText_HasUnicodeMapError(text_page, index) == 1
        if character.isspace() and not unknown:
            token = None
            continue
        handle = raw.FPDFText_GetTextObject(text_page, index)
        if not handle:
            continue
        address = ctypes.addressof(handle.contents)
        if (span := spans.get(address)) is None:
            span = spans[address] = _span(text_page, index, handle)
            span.sound = not fonts_without_map or _font_name(handle) not in fonts_without_map
        shown[span.font] += 1
        if unknown or _MEANINGLESS.match(character):
            unmapped[span.font].append((span, character))
        raw.FPDFText_GetLooseCharBox(text_page, index, rect)
        box = rect.left, rect.bottom, rect.right, rect.top
        if token is None or (span is not token.spans[-1] and _apart(token.last, box)):
            token = _Token([span], box, box)
            tokens.append(token)
        elif span is not token.spans[-1]:
            token.spans.append(span)
        if token.text and box == token.last and is_right_to_left(token.text[-1] + character):
            token.ligatures.setdefault(box, [len(token.text) - 1, 0])[1] = len(token.text) + 1
        token.text += character
        token.last = box
        if ends_line:
            token = None
    _doubt_unmapped(list(spans.values()), shown, unmapped)
    for token in tokens:
        if not token.text.isascii():
            # Where wchar_t is not wide enough, PDFium gives surrogate pairs.
            token.text = _mended(token).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return tokens


def _mended(token: _Token) -> str:
    """PDFium also reverses the letters inside a ligature, unless it spelled them out itself."""
    text = token.text
    for start, end in token.ligatures.values():
        if text[start:end] not in _SPELLED_OUT:
            text = text[:start] + text[start:end][::-1] + text[end:]
    return text


def _span(text_page: Any, index: int, handle: Any) -> _Span:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(text_page, index, matrix)
    angle = math.atan2(matrix.b, matrix.a)
    if raw.FPDFText_GetFontSize(text_page, index) < 0:
        angle += math.pi
    font = ctypes.cast(raw.FPDFTextObj_GetFont(handle), ctypes.c_void_p).value or 0
    unseen = raw.FPDFTextObj_GetTextRenderMode(handle) in UNSEEN_MODES
    return _Span(handle, font, math.cos(angle), math.sin(angle), unseen)


def _font_name(handle: Any) -> bytes:
    name = ctypes.create_string_buffer(256)
    raw.FPDFFont_GetBaseFontName(raw.FPDFTextObj_GetFont(handle), name, len(name))
    return _SUBSET_TAG.sub(b"", name.value)


def _apart(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    gap = max(other[0] - one[2], one[0] - other[2], other[1] - one[3], one[1] - other[3])
    return gap > 0.3 * max(one[2] - one[0], one[3] - one[1])


def _doubt_unmapped(
    spans: list[_Span], shown: dict[int, int], unmapped: dict[int, list[tuple[_Span, str]]]
) -> None:
    """Doubt each span with an unknown character, and all spans of a font that has many."""
    bad_fonts = set()
    for font, found in unmapped.items():
        characters = {character for _, character in found}
        # Word processors take their bullets from this range of a symbol font.
        if len(characters) <= _MOST_BULLETS and all("\uf020" <= c <= "\uf0ff" for c in characters):
            continue
        for span, _ in found:
            span.sound = False
        if len(found) > _MOST_UNMAPPED_SHARE * shown[font]:
            bad_fonts.add(font)
    for span in spans:
        span.sound = span.sound and span.font not in bad_fonts


def _spread_doubt(tokens: list[_Token]) -> None:
    """Only whole words can be recognised, and only whole spans can be left out of the pixels."""
    for token in (*tokens, *reversed(tokens)):
        if not all(span.sound for span in token.spans):
            for span in token.spans:
                span.sound = False


def _quad(token: _Token) -> Quad:
    """Fit a quad along the baseline. PDFium gives only an upright box around each character."""
    cos, sin = token.spans[0].cos, token.spans[0].sin
    along: list[float] = []
    across: list[float] = []
    for left, bottom, right, top in (token.first, token.last):
        x, y, wide, tall = (left + right) / 2, (bottom + top) / 2, right - left, top - bottom
        determinant = cos * cos - sin * sin
        if abs(determinant) > 0.2:
            width = abs((wide * abs(cos) - tall * abs(sin)) / determinant)
            height = abs((tall * abs(cos) - wide * abs(sin)) / determinant)
        else:  # Near 45 degrees the box gives only their sum.
            width, height = 0.33 * (wide + tall) * 0.71, 0.67 * (wide + tall) * 0.71
        along += x * cos + y * sin - width / 2, x * cos + y * sin + width / 2
        across += y * cos - x * sin - height / 2, y * cos - x * sin + height / 2
    level = box_quad(min(along), max(across), max(along), min(across))
    return Affine(cos, sin, -sin, cos).apply(level)


def _lines(words: list[Word]) -> list[Line]:
    """Join words that follow each other both in the file and along one baseline."""
    lines: list[list[Word]] = []
    for word in words:
        if lines and _continues(lines[-1][-1], word):
            lines[-1].append(word)
        else:
            lines.append([word])
    return [tuple(line) for line in lines]


def _continues(before: Word, word: Word) -> bool:
    angle = math.radians(direction(before.quad))
    if math.cos(angle - math.radians(direction(word.quad))) < 0.99:
        return False
    x, y = word.quad[6] - before.quad[6], word.quad[7] - before.quad[7]
    level = abs(y * math.cos(angle) - x * math.sin(angle)) < thickness(before.quad) / 2
    onwards = x * math.cos(angle) + y * math.sin(angle) > 0
    return level and (onwards or is_right_to_left(before.text + word.text))

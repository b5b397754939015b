"""Leave out the text of layers that are switched off.

PDFium extracts such text but does not draw it, and tells nobody which it is. Whether a layer shows
can hang on other layers and on formulas, so each is put to the renderer.
"""

import ctypes
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pageline.documents.pdf.text import UNSEEN_MODES

_PROBE_PIXELS = 600
_LAYER_TAG = "OC\0".encode("utf-16-le")

_Place = tuple[int, ...]
"""The addresses of the forms and layer marks around an object."""


def drop_hidden_text(page: pdfium.PdfPage) -> None:
    count = raw.FPDFPage_CountObjects(page)
    objects = list(_leaves([raw.FPDFPage_GetObject(page, i) for i in range(count)], ()))
    layers: defaultdict[_Place, list[Any]] = defaultdict(list)
    for handle, place in objects:
        is_text = raw.FPDFPageObj_GetType(handle) == raw.FPDF_PAGEOBJ_TEXT
        if place and is_text and raw.FPDFTextObj_GetTextRenderMode(handle) not in UNSEEN_MODES:
            layers[place].append(handle)
    everything = [handle for handle, _ in objects]
    _switch(everything, on=False)
    hidden = [text for texts in layers.values() if not _shows(page, texts) for text in texts]
    _switch(everything, on=True)
    _switch(hidden, on=False)


def _leaves(handles: list[Any], outer: _Place) -> Iterator[tuple[Any, _Place]]:
    for handle in handles:
        count = raw.FPDFPageObj_CountMarks(handle)
        marks = (raw.FPDFPageObj_GetMark(handle, i) for i in range(count))
        place = (*outer, *(ctypes.addressof(mark.contents) for mark in marks if _is_layer(mark)))
        if raw.FPDFPageObj_GetType(handle) == raw.FPDF_PAGEOBJ_FORM:
            count = raw.FPDFFormObj_CountObjects(handle)
            inside = [raw.FPDFFormObj_GetObject(handle, i) for i in range(count)]
            yield from _leaves(inside, (*place, ctypes.addressof(handle.contents)))
        else:
            yield handle, place


def _is_layer(mark: Any) -> bool:
    name = (ctypes.c_ushort * (len(_LAYER_TAG) // 2))()
    raw.FPDFPageObjMark_GetName(mark, name, len(_LAYER_TAG), ctypes.c_ulong())
    return bytes(name) == _LAYER_TAG


def _shows(page: pdfium.PdfPage, texts: list[Any]) -> bool:
    """Draw only these objects, on a clear ground so that white print counts too."""
    size = _PROBE_PIXELS, _PROBE_PIXELS
    _switch(texts, on=True)
    with closing(pdfium.PdfBitmap.new_native(*size, raw.FPDFBitmap_BGRA)) as bitmap:
        raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, *size, 0, 0)
        drawn = bool(bitmap.to_numpy().any())
    _switch(texts, on=False)
    return drawn


def _switch(handles: list[Any], *, on: bool) -> None:
    for handle in handles:
        raw.FPDFPageObj_SetIsActive(handle, on)

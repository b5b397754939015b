"""Quicker routes through WeasyPrint to the very same bytes. A test holds them to that.

They lean on its internals, which is why its major version is pinned. What they keep between
reports comes from stylesheets and fonts only.
"""

import copy
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import Any

from weasyprint import HTML, css
from weasyprint.css.properties import INHERITED, INITIAL_NOT_COMPUTED, INITIAL_VALUES
from weasyprint.html import UA_STYLESHEET
from weasyprint.layout import percent
from weasyprint.text import line_break
from weasyprint.text.ffi import ffi, gobject, pango

ffi.cdef("PangoLayout * pango_layout_copy (PangoLayout *src);")

_MAX_PROTOTYPES = 256
_SPECIAL = ("page", "position", "float", "display", "text_decoration_")
_INHERITED = frozenset(
    key for key in INHERITED if not key.startswith(_SPECIAL) and key not in css.PHYSICAL_FUNCTIONS
)
_INITIAL = {
    key: value
    for key, value in INITIAL_VALUES.items()
    if not key.startswith(_SPECIAL) and key not in INHERITED and key not in INITIAL_NOT_COMPUTED
}
_LOGICAL = frozenset(
    name(block="ttb", inline=direction)
    for name in css.PHYSICAL_FUNCTIONS.values()
    for direction in ("ltr", "rtl")
)
_font_of = itemgetter(
    *(key for key in INITIAL_VALUES if key.startswith("font_")),
    *("direction", "lang", "text_decoration_line"),
)
_ComputedStyle: Any = css.ComputedStyle
_AnonymousStyle: Any = css.AnonymousStyle
_Layout: Any = line_break.Layout
_resolve_one_percentage = percent.resolve_one_percentage


class _QuickStyle(_ComputedStyle):  # type: ignore[misc]
    """Most properties of most elements are set by no rule, and need no computing."""

    def __init__(self, *arguments: Any) -> None:
        _ComputedStyle.__init__(self, *arguments)
        # `::first-line` and `::first-letter` pass on whatever their style holds.
        if not (self.pseudo_type or "").startswith("first-") and _LOGICAL.isdisjoint(self.cascaded):
            self.update(_INITIAL)
            for key in self.cascaded:
                self.pop(key, None)

    def __missing__(self, key: str) -> Any:
        if key in _INHERITED and key not in self.cascaded and self.parent_style is not None:
            value = self[key] = self.parent_style[key]
            return value
        return _ComputedStyle.__missing__(self, key)


class _QuickAnonymousStyle(_AnonymousStyle):  # type: ignore[misc]
    def __init__(self, parent_style: Any) -> None:
        self.update(_INITIAL)
        _AnonymousStyle.__init__(self, parent_style)


class _QuickLayout(_Layout):  # type: ignore[misc]
    """Copy an empty Pango layout of the same font, instead of building one for each line."""

    def setup(self, style: Any) -> None:
        prototypes, font = style.font_config.prototypes, _font_of(style)
        try:
            prototype = prototypes.get(font)
        except TypeError:  # A few properties have lists or sets as values.
            prototype = prototypes.get(font := repr(font))
        if prototype is None:
            if len(prototypes) >= _MAX_PROTOTYPES:
                prototypes.clear()
            empty = _Layout(style)
            del empty.style, empty.justification_spacing, empty.max_width
            prototype = prototypes[font] = vars(empty)
        self.__dict__.update(prototype)
        self.style = style
        self.layout = ffi.gc(pango.pango_layout_copy(prototype["layout"]), gobject.g_object_unref)


def _resolve_length(box: Any, name: str, refer_to: float) -> None:
    value = box.style[name]
    if getattr(value, "unit", None) == "px":
        setattr(box, name, value.value)
    else:
        _resolve_one_percentage(box, name, refer_to)


_REPLACEMENTS = (
    (css, "ComputedStyle", _QuickStyle),
    (css, "AnonymousStyle", _QuickAnonymousStyle),
    (line_break, "Layout", _QuickLayout),
    (percent, "resolve_one_percentage", _resolve_length),
)


@contextmanager
def shortcuts() -> Iterator[None]:
    """Outside this block WeasyPrint is as it was. The font configuration needs `prototypes`."""
    originals = [(module, name, getattr(module, name)) for module, name, _ in _REPLACEMENTS]
    for module, name, replacement in _REPLACEMENTS:
        setattr(module, name, replacement)
    # Nearly all that a report allocates lives until its end, so one collection then is enough.
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        for module, name, original in originals:
            setattr(module, name, original)
        if collecting:
            gc.enable()


def _lean_sheet() -> Any:
    sheet = copy.copy(UA_STYLESHEET)
    matcher = sheet.matcher = copy.copy(sheet.matcher)
    general = matcher.other_selectors
    matcher.other_selectors = [entry for entry in general if entry[3] is None]
    markers = [entry for entry in general if entry[3] == "marker"]
    by_tag = matcher.lower_local_name_selectors
    matcher.lower_local_name_selectors = by_tag | {
        tag: by_tag.get(tag, []) + markers for tag in ("li", "summary")
    }
    return sheet


class LeanHTML(HTML):  # type: ignore[misc]
    """WeasyPrint styles six pseudo-elements for every element, in case it is a note or an item."""

    UNSUITED_TO = ("footnote", "note(", "note-", "list-item")
    _SHEET = _lean_sheet()

    def _ua_stylesheets(self, forms: bool = False) -> list[Any]:
        return [self._SHEET]

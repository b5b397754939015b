"""WeasyPrint, set up once for one brand."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import Element

from PIL import ImageFile
from weasyprint import CSS, HTML
from weasyprint.css.counters import CounterStyle
from weasyprint.text.fonts import FontConfiguration

from pageline.documents.reports.assets import BASE_URL, Assets
from pageline.documents.reports.brand import Brand
from pageline.documents.reports.model import Rendered, Subject
from pageline.documents.reports.pictures import ImageCache
from pageline.documents.reports.shortcuts import LeanHTML, shortcuts
from pageline.documents.reports.styling import OWN_STYLESHEET, stylesheets
from pageline.documents.reports.templating import TemplateError, Templates, template_name

# Their messages quote addresses and text, which may come from a record.
for _name in ("weasyprint", "fontTools"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)
# Importing WeasyPrint switches this on for the whole process. A cut scan must stay an error.
ImageFile.LOAD_TRUNCATED_IMAGES = False

_UNPRINTED = {"head", "style", "script", "template"}
_INLINE = {"a", "b", "bdi", "code", "em", "i", "mark", "small", "span", "strong", "sub", "sup", "u"}


class _Fonts(FontConfiguration):  # type: ignore[misc]
    """Shared by a brand's reports, so once it is sealed no report can add a font to it."""

    def __init__(self) -> None:
        super().__init__()
        self.prototypes: dict[Any, Any] = {}
        self.sealed = self.refused = False

    def add_font_face(self, rule_descriptors: Any, url_fetcher: Assets) -> None:
        if self.sealed:
            self.refused = True
        else:
            super().add_font_face(rule_descriptors, url_fetcher)


class Press:
    """Not for use by two threads at once. Faults of the brand raise TemplateError."""

    def __init__(self, brand: Brand) -> None:
        self.templates = Templates(brand)
        self._assets = Assets(brand)
        self._fonts = _Fonts()
        self._pictures: dict[str, Any] = {}
        written = "".join(brand.texts.values()).lower()
        self._html = HTML if any(word in written for word in LeanHTML.UNSUITED_TO) else LeanHTML
        self._counters = CounterStyle()
        self._profiles: dict[str, Any] = {}
        with _blamed_on(OWN_STYLESHEET):
            self._sheets = [
                CSS(
                    string=sheet,
                    base_url=BASE_URL,
                    url_fetcher=self._assets,
                    font_config=self._fonts,
                    counter_style=self._counters,
                    color_profiles=self._profiles,
                )
                for sheet in stylesheets(brand)
            ]
        self._fonts.sealed = True
        self._check_loads(OWN_STYLESHEET, {})

    def print(
        self, subject: Subject, record: dict[str, Any] | None, strict: bool = True
    ) -> Rendered:
        page = self.templates.fill(subject, record, strict)
        with shortcuts():
            return self._print_page(template_name(subject), page)

    def _print_page(self, name: str, page: str) -> Rendered:
        html = self._html(string=page, base_url=BASE_URL, url_fetcher=self._assets)
        self._check_styles(name, html.etree_element)
        images = ImageCache(self._pictures)
        self._assets.refused.clear()
        self._fonts.refused = False
        try:
            with _blamed_on(name):
                document = html.render(
                    self._fonts,
                    CounterStyle(self._counters),
                    dict(self._profiles),
                    stylesheets=self._sheets,
                    cache=images,
                )
                pdf = document.write_pdf()
            self._check_loads(name, images)
        except TemplateError:
            # A picture that was drawn with a part missing must fail the next time too.
            self._pictures.clear()
            raise
        return Rendered(pdf, _text(html.etree_element).encode(), len(document.pages))

    def _check_styles(self, name: str, root: Element) -> None:
        """HTML escaping does not make a field safe in CSS, so none may get there."""
        for element in root.iter():
            is_sheet = str(element.tag).rpartition("}")[2] == "style"
            css = element.text if is_sheet else element.get("style")
            if css and not self.templates.is_written_out(css):
                raise TemplateError(name, "CSS must be written out, with no expression in it")

    def _check_loads(self, name: str, images: dict[str, Any]) -> None:
        if self._assets.refused:
            raise TemplateError(name, "it loads what is not in the brand", self._assets.refused[0])
        if self._fonts.refused:
            raise TemplateError(name, f"@font-face is allowed only in {OWN_STYLESHEET}")
        for url, image in images.items():
            if image is None:
                raise TemplateError(name, "an image is unreadable", url.removeprefix(BASE_URL))


@contextmanager
def _blamed_on(file: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, OSError):
        raise
    except Exception as error:
        kind = f"WeasyPrint failed with {type(error).__name__}"
        raise TemplateError(file, kind, str(error)) from None


def _text(root: Element) -> str:
    lines = (line.strip() for line in "".join(_pieces(root)).split("\n"))
    return "".join(f"{line}\n" for line in lines if line)


def _pieces(element: Element) -> Iterator[str]:
    if isinstance(element.tag, str) and element.tag.rpartition("}")[2] not in _UNPRINTED:
        gap = "" if element.tag in _INLINE else "\t" if element.tag in ("td", "th") else "\n"
        yield gap + (element.text or "")
        for child in element:
            yield from _pieces(child)
        yield gap.strip("\t")
    yield element.tail or ""

"""WeasyPrint, set up once for one brand."""

import logging
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

from weasyprint import CSS, HTML
from weasyprint.css.counters import CounterStyle
from weasyprint.text.fonts import FontConfiguration

from pageline.documents.reports.assets import BASE_URL, Assets
from pageline.documents.reports.brand import Brand
from pageline.documents.reports.model import Rendered, Subject
from pageline.documents.reports.styling import OWN_STYLESHEET, stylesheets
from pageline.documents.reports.templating import TemplateError, Templates, template_name

# Their messages quote addresses and text, which may come from a record.
for _name in ("weasyprint", "fontTools"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())

_UNPRINTED = {"head", "style", "script", "template"}
_INLINE = {"a", "b", "bdi", "code", "em", "i", "mark", "small", "span", "strong", "sub", "sup", "u"}


class Press:
    """Not for use by two threads at once. Faults of the brand raise TemplateError."""

    def __init__(self, brand: Brand) -> None:
        self.templates = Templates(brand)
        self._assets = Assets(brand)
        self._fonts = FontConfiguration()
        self._counters = CounterStyle()
        self._profiles: dict[str, Any] = {}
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
        self._check_loads(OWN_STYLESHEET, {})

    def print(
        self, subject: Subject, record: dict[str, Any] | None, strict: bool = True
    ) -> Rendered:
        name = template_name(subject)
        page = self.templates.fill(subject, record, strict)
        html = HTML(string=page, base_url=BASE_URL, url_fetcher=self._assets)
        self._check_styles(name, html.etree_element)
        images: dict[str, Any] = {}
        self._assets.refused.clear()
        document = html.render(
            self._fonts,
            CounterStyle(self._counters),
            dict(self._profiles),
            stylesheets=self._sheets,
            cache=images,
        )
        pdf = document.write_pdf()
        self._check_loads(name, images)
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
        for url, image in images.items():
            if image is None:
                raise TemplateError(name, "an image is unreadable", url.removeprefix(BASE_URL))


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

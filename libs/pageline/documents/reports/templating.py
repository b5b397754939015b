"""Fill a brand's templates, or the default ones, in Jinja's sandbox."""

import re
import traceback
import unicodedata
from collections.abc import Iterator
from datetime import UTC
from importlib.resources import files
from typing import Any

import jinja2
import msgspec
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup, escape

from pageline.documents.reports.brand import Brand
from pageline.documents.reports.model import Subject
from pageline.documents.reports.outline import label, outline, show

MAX_HTML_CHARACTERS = 8_000_000
_DEFAULTS = {
    file.name: file.read_text("utf-8") for file in (files(__package__) / "templates").iterdir()
}
_CONTROLS = re.compile(r"\r\n|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")
_LINE_ENDS = ("\r\n", "\r", "\v", "\f", "\x85", "\u2028", "\u2029")


class TemplateError(Exception):
    """`place` and `kind` hold no content. `cause` may quote the record."""

    def __init__(self, place: str, kind: str, cause: str = "") -> None:
        super().__init__(f"{place}: {kind}")
        self.place, self.kind, self.cause = place, kind, cause

    def in_full(self) -> str:
        return f"{self}: {self.cause[:300]}" if self.cause else str(self)


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """A record's field called `items` or `values` wins over the method of that name."""
        if type(obj) is dict and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def unsafe_undefined(self, obj: Any, attribute: str) -> jinja2.Undefined:
        raise jinja2.exceptions.SecurityError(f"{attribute!r} is not allowed")


class Templates:
    def __init__(self, brand: Brand) -> None:
        self._brand = brand
        own = {name: text for name, text in brand.texts.items() if name.endswith(".html")}
        self._sources = _DEFAULTS | own | {f"default/{n}": text for n, text in _DEFAULTS.items()}
        self._strict = self._environment(jinja2.StrictUndefined)
        self._lenient = self._environment(jinja2.ChainableUndefined)
        self._own = own

    def compile_all(self) -> None:
        for name in self._own:
            try:
                self._strict.get_template(name)
            except (jinja2.TemplateSyntaxError, RecursionError, SyntaxError) as error:
                raise self._fault(name, error) from None

    def is_written_out(self, css: str) -> bool:
        """Whether this stands in a template as it is, so that no field is part of it."""
        return any(css in source for source in self._sources.values())

    def fill(self, subject: Subject, record: dict[str, Any] | None, strict: bool = True) -> str:
        """A missing field is an error only when there is a record, and `strict`."""
        name = template_name(subject)
        environment = self._strict if strict and record else self._lenient
        settings = self._brand.settings
        values = msgspec.structs.asdict(subject) | {
            "received_at": subject.received_at.astimezone(UTC),
            "record": record or {},
            "brand": msgspec.to_builtins(settings) | {"name": settings.name or subject.merchant},
        }
        try:
            return "".join(_limited(environment.get_template(name).generate(values)))
        except MemoryError:
            raise
        except Exception as error:
            raise self._fault(name, error) from None

    def _environment(self, undefined: type[jinja2.Undefined]) -> jinja2.Environment:
        environment = _Sandbox(
            loader=jinja2.FunctionLoader(self._source),
            autoescape=True,
            undefined=undefined,
            finalize=_printable,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        # A field stays text whatever the template says.
        del environment.filters["safe"]
        environment.filters.update(outline=_outline, label=label, show=show, dir=_direction)
        return environment

    def _source(self, name: str) -> tuple[str, str, None] | None:
        return (self._sources[name], name, None) if name in self._sources else None

    def _fault(self, name: str, error: Exception) -> TemplateError:
        place = name
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename in self._own:
                place = f"{frame.f_code.co_filename}, line {line}"
        return TemplateError(place, type(error).__name__, str(error))


def template_name(subject: Subject) -> str:
    return "referral.html" if subject.referral_id else "scan.html"


def _limited(parts: Iterator[str]) -> Iterator[str]:
    length = 0
    for part in parts:
        length += len(part)
        if length > MAX_HTML_CHARACTERS:
            raise OverflowError(f"the page is over {MAX_HTML_CHARACTERS:,} characters")
        yield part


def _outline(value: Any, title: str = "") -> list[Any]:
    if isinstance(value, jinja2.Undefined):
        str(value)  # Raises if the template is strict.
        return []
    return list(outline(value, (title,) if title else ()))


def _printable(value: Any) -> Markup:
    """Escapes even in an `autoescape false` block. Controls are shown, as HTML would drop them."""
    if type(value) is str and not value.isprintable():
        value = _CONTROLS.sub(_show_control, value)
    return escape("" if value is None else value)


def _show_control(control: re.Match[str]) -> str:
    return "\n" if control[0] in _LINE_ENDS else f"\\u{ord(control[0]):04x}"


def _direction(value: Any) -> Markup:
    """WeasyPrint lacks dir="auto", so the first letter decides here."""
    text = str(value)
    if not text.isascii():
        kinds = map(unicodedata.bidirectional, text)
        if next((kind for kind in kinds if kind in ("L", "R", "AL")), "L") != "L":
            return Markup(' dir="rtl"')
    return Markup()

"""A brand's whole stylesheet: the default one in its colours, then its own."""

import re
from importlib.resources import files
from string import Template
from urllib.parse import quote

from pageline.documents.reports.brand import Brand, Settings, file_name

OWN_STYLESHEET = "style.css"
_DEFAULT = Template((files(__package__) / "templates" / "default.css").read_text("utf-8"))
# A template cannot compute CSS, so a column's width is a rule that it picks.
_WIDTHS = "".join(f".width-{percent} {{ width: {percent}% }}\n" for percent in range(1, 101))


def stylesheets(brand: Brand) -> list[str]:
    own = brand.texts.get(OWN_STYLESHEET)
    return [_default(brand.settings) + _WIDTHS, *([own] if own else [])]


def _default(settings: Settings) -> str:
    # Values are written in, since WeasyPrint resolves var() anew for every element of every page.
    fonts = {400: settings.fonts.regular, 700: settings.fonts.bold}
    faces = "".join(
        f"@font-face {{ font-family: Brand; font-weight: {weight}; src: {_url(file)} }}\n"
        for weight, file in fonts.items()
        if file
    )
    colours = settings.colours
    return faces + _DEFAULT.substitute(
        paper=settings.paper,
        family="Brand, " * bool(faces) + '"Noto Sans", sans-serif',
        primary=colours.primary,
        accent=colours.accent,
        text=colours.text,
        tint=_tint(colours.primary, 0.06),
        rule=_tint(colours.primary, 0.18),
        logo=_url(settings.logo) if settings.logo else "none",
        masthead='""' if settings.logo else "string(brand)",
        header=_string(settings.header),
        footer=_string(settings.footer),
    )


def _tint(colour: str, strength: float) -> str:
    digits = colour[1:] if len(colour) == 7 else "".join(digit * 2 for digit in colour[1:])
    return "#" + bytes(round(255 - (255 - c) * strength) for c in bytes.fromhex(digits)).hex()


def _url(file: str) -> str:
    return f'url("{quote(file_name(file))}")'


def _string(text: str) -> str:
    escaped = re.sub(r'["\\<\x00-\x1f]', lambda c: f"\\{ord(c[0]):x} ", text.strip())
    return f'"{escaped}"'

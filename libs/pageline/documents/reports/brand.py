"""A merchant's brand: a folder on their side, and one ZIP bundle on ours."""

import io
import re
import tomllib
import unicodedata
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

import msgspec

from pageline.errors import Reason, RejectError

MAX_BRAND_BYTES = 20 * 2**20
MAX_FILES = 100
SETTINGS = "brand.toml"
SAMPLE = "sample.json"
IMAGES = (".svg", ".png", ".jpg", ".jpeg", ".gif", ".webp")
FONTS = (".ttf", ".otf", ".woff", ".woff2")
_TEXTS = (".html", ".css")
_COLOUR = re.compile(r"#([0-9a-fA-F]{3}){1,2}")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)


class Colours(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    primary: str = "#1f3a5f"
    accent: str = "#3d8fb8"
    text: str = "#1d2530"


class Fonts(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Files of the brand. Installed fonts supply the characters that they lack."""

    regular: str | None = None
    bold: str | None = None


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # The lengths are what the page's margins have room for.
    name: Annotated[str, msgspec.Meta(max_length=80)]
    logo: str | None = None
    header: Annotated[str, msgspec.Meta(max_length=160)] = ""
    footer: Annotated[str, msgspec.Meta(max_length=240)] = ""
    paper: Literal["A4", "Letter"] = "A4"
    colours: Colours = Colours()
    fonts: Fonts = Fonts()


class Brand(msgspec.Struct, frozen=True):
    settings: Settings
    files: dict[str, bytes] = {}
    texts: dict[str, str] = {}
    """The templates and stylesheets among the files, decoded."""


def brand_fault(file: str, cause: str) -> RejectError:
    return RejectError(Reason.INVALID_BRAND, f"{file}: {cause}")


def pack_brand(folder: Path) -> bytes:
    """The same files give the same bytes. Hidden files and unknown kinds are left out."""
    found: dict[str, Path] = {}
    for path in folder.rglob("*"):
        name = unicodedata.normalize("NFC", path.relative_to(folder).as_posix())
        if _belongs(name) and not path.is_dir():
            if path.is_symlink() or not path.is_file():
                raise brand_fault(name, "it is a link or a special file; put a copy in its place")
            found[name] = path
    _check_amount([path.stat().st_size for path in found.values()])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(found):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3
            try:
                archive.writestr(entry, found[name].read_bytes())
            except OSError as error:
                raise brand_fault(name, str(error.strerror)) from None
    read_brand(packed.getvalue())
    return packed.getvalue()


def read_brand(bundle: bytes) -> Brand:
    """Read an untrusted bundle into memory. Nothing is extracted."""
    _check_amount([len(bundle)])
    files = _unpack(bundle)
    if SETTINGS not in files:
        raise brand_fault(SETTINGS, "there is no such file at the top of the brand")
    texts = {name: _decode(name, files[name]) for name in files if name.lower().endswith(_TEXTS)}
    return Brand(_read_settings(files), files, texts)


def _belongs(name: str) -> bool:
    parts = name.split("/")
    return (
        len(name) <= 200
        and name.isprintable()
        and "\\" not in name
        and all(part and not part.startswith(".") for part in parts)
        and (name in (SETTINGS, SAMPLE) or name.lower().endswith(IMAGES + FONTS + _TEXTS))
    )


def _check_amount(sizes: list[int]) -> None:
    if len(sizes) > MAX_FILES:
        raise brand_fault("the brand", f"it has more than {MAX_FILES} files")
    if sum(sizes) > MAX_BRAND_BYTES:
        raise brand_fault("the brand", f"it is over {MAX_BRAND_BYTES >> 20} MiB")


def _unpack(bundle: bytes) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    try:
        with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
            entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
            _check_amount([entry.file_size for entry in entries])
            for entry in entries:
                name = entry.filename
                if not _belongs(name):
                    raise brand_fault(ascii(name[:200]), "a brand cannot hold such a path")
                if name in files:
                    raise brand_fault(name, "it is in the bundle twice")
                # Only these two methods unpack no further than they are asked to.
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise brand_fault(name, "it must be stored or deflated")
                with archive.open(entry) as file:
                    files[name] = file.read(entry.file_size)
    except _ZIP_FAULTS:
        raise brand_fault("the bundle", "it is not a readable ZIP file") from None
    return files


def _decode(name: str, data: bytes) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise brand_fault(name, "it is not UTF-8; save it with that encoding") from None


def _read_settings(files: dict[str, bytes]) -> Settings:
    try:
        settings = msgspec.convert(tomllib.loads(_decode(SETTINGS, files[SETTINGS])), Settings)
    except (ValueError, RecursionError) as error:
        raise brand_fault(SETTINGS, str(error)[:300].replace("`$.", "`")) from None
    for key, colour in msgspec.structs.asdict(settings.colours).items():
        if not _COLOUR.fullmatch(colour):
            raise brand_fault(SETTINGS, f'colours.{key} must be written like "#1f3a5f"')
    for key in ("header", "footer"):
        if getattr(settings, key).strip().count("\n") >= 3:
            raise brand_fault(SETTINGS, f"{key} has more than 3 lines")
    for key, name, kinds in (
        ("logo", settings.logo, IMAGES),
        ("fonts.regular", settings.fonts.regular, FONTS),
        ("fonts.bold", settings.fonts.bold, FONTS),
    ):
        if name is not None and not (name.lower().endswith(kinds) and file_name(name) in files):
            cause = f"{key} names {name[:200]!r}, but the brand has no such file"
            raise brand_fault(SETTINGS, f"{cause} of a kind among {' '.join(kinds)}")
    return settings


def file_name(written: str) -> str:
    """The name in the bundle of a path as someone typed it, on any system."""
    return unicodedata.normalize("NFC", str(PurePosixPath(written.replace("\\", "/"))))

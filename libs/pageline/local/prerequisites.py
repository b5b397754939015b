"""The programs that the stack needs, and how to install those that are missing."""

import re
import shutil
import subprocess
from ctypes.util import find_library
from dataclasses import dataclass

from pageline.errors import SetupError
from pageline.local.jars import jars_folder

_OLDEST_JAVA = 17


@dataclass(frozen=True)
class _Program:
    name: str
    apt: str
    homebrew: str


_JAVA = _Program(f"Java {_OLDEST_JAVA} or later", "default-jre-headless", "openjdk")
_MAVEN = _Program("Maven (to fetch Apache Kafka, once)", "maven", "maven")
_PANGO = _Program(
    "Pango (to lay out reports)", "libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0", "pango"
)
_FONTS = _Program(
    "the Noto fonts (to print names in any script)",
    "fontconfig fonts-noto-core fonts-noto-cjk",
    "font-noto-sans font-noto-sans-cjk",
)


def check_prerequisites() -> None:
    """Raise one error that names everything missing."""
    _require(_for_the_broker() | _for_reports())


def check_broker_programs() -> None:
    _require(_for_the_broker())


def check_fonts() -> None:
    _require(_for_reports())


def _for_the_broker() -> dict[_Program, bool]:
    return {
        _JAVA: _java_version() >= _OLDEST_JAVA,
        _MAVEN: jars_folder().exists() or bool(shutil.which("mvn")),
    }


def _for_reports() -> dict[_Program, bool]:
    return {
        _PANGO: bool(find_library("pangoft2-1.0") or shutil.which("pango-view")),
        _FONTS: all(_output("fc-list", name) for name in ("Noto Sans", "Noto Sans CJK KR")),
    }


def _require(present: dict[_Program, bool]) -> None:
    if missing := [program for program, found in present.items() if not found]:
        raise SetupError(
            f"Missing: {'; '.join(program.name for program in missing)}.\n"
            f"  Debian, Ubuntu: sudo apt-get install {' '.join(p.apt for p in missing)}\n"
            f"  Homebrew:       brew install {' '.join(p.homebrew for p in missing)}"
        )


def _java_version() -> int:
    match = re.search(r'version "(\d+)', _output("java", "-version"))
    return int(match[1]) if match else 0


def _output(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return result.stdout + result.stderr

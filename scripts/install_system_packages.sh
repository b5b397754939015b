#!/bin/sh
# Installs the missing system packages with apt. Without apt, says what to install.
set -eu

apt=""
brew=""
need() {
    apt="$apt $1"
    brew="$brew $2"
}
has() { command -v "$1" >/dev/null; }
has_java() { java -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])'; }
has_language() { tesseract --list-langs 2>&1 | grep -qx "$1"; }

has_java || need "" openjdk
has mvn || need maven maven
has_language eng || need "tesseract-ocr tesseract-ocr-eng" tesseract
{ has_language rus && has_language ara; } || need "tesseract-ocr-rus tesseract-ocr-ara fonts-dejavu-core" tesseract-lang
has_library() { PATH="$PATH:/sbin" ldconfig -p 2>/dev/null | grep -q "$1"; }
has_font() { [ -n "$(fc-list "$1" 2>/dev/null)" ]; }
{ has_library libpangoft2 && has_library libharfbuzz-subset; } ||
    { ! has apt-get && has pango-view; } ||
    need "libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0" pango
{ has_font "Noto Sans" && has_font "Noto Sans CJK KR"; } ||
    need "fontconfig fonts-noto-core fonts-noto-cjk" "font-noto-sans font-noto-sans-cjk"
has pdftotext || need poppler-utils poppler
[ "${1:-}" != --tests ] || has chromium || has chromium-browser || need chromium chromium
[ "${1:-}" != --tests ] || ! has apt-get || has strace || need strace ""
[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -c "import ensurepip" 2>/dev/null ||
    need python3-venv python
[ -n "$brew" ] || exit 0

if ! has apt-get; then
    echo "Some programs are missing. With Homebrew: brew install$brew" >&2
    echo "See docs/install.md for other systems." >&2
    exit 1
fi

sudo=""
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
if ! has_java; then
    # The default runtime is too old on some releases, and version 17 is gone from others.
    apt="$apt $(apt-cache search --names-only '^openjdk-(17|21|25)-jre-headless$' |
        cut -d' ' -f1 | sort | head -n 1)"
fi
echo "Installing:$apt"
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $apt

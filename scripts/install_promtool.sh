#!/bin/sh
# Puts promtool, which tests the alert rules, at the given path. conda-forge's Prometheus lacks it,
# and installing Debian's would start a server, so Debian's package is only unpacked.
set -eu

mkdir -p "$(dirname "$1")"
if found=$(command -v promtool); then
    ln -sf "$found" "$1"
    exit 0
fi
if ! command -v apt-get >/dev/null; then
    echo "promtool is missing. With Homebrew: brew install prometheus" >&2
    exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial"
# Package lists of our own need no root.
own="-o Dir::State::Lists=$work/lists -o Dir::Cache=$work -o APT::Sandbox::User=$(id -un)"
# shellcheck disable=SC2086
(
    cd "$work"
    apt-get $own -qq update
    # Later releases give promtool a package of its own.
    apt-get $own -qq download promtool 2>/dev/null || apt-get $own -qq download prometheus
    dpkg-deb --extract ./*.deb .
)
mv "$work/usr/bin/promtool" "$1"

"""Answers on a terminal: JSON for programs, aligned text for people."""

import sys
from collections.abc import Iterable, Mapping, Sequence, Sized
from datetime import datetime

import click
import msgspec

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def print_fields(fields: Mapping[str, object]) -> None:
    print_table((), [(name, value) for name, value in fields.items() if value is not None])


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns are never cut to fit, so that an id can always be copied whole."""
    lines = [[_cell(value) for value in row] for row in ([header, *rows] if header else rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def say_if_cut(shown: Sized, limit: int) -> None:
    if len(shown) == limit > 0:
        click.echo(f"These are the newest {limit}. --limit 0 shows all.", err=True)


def confirm(question: str) -> None:
    if not sys.stdin.isatty():
        raise click.UsageError("There is no terminal to ask on. Add --yes, or --dry-run.")
    click.confirm(question, abort=True, err=True)


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return "-" if value is None else str(value)

"""What `convert` and `submit` write: the files in the output folder, and the progress bar."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

SUFFIXES = {"text": ".txt", "pdf": ".pdf", "words": ".words.json", "report": ".report.pdf"}
STATUS_SUFFIX = ".json"
MAX_NAME_BYTES = 255


def check_outputs(inputs: Sequence[Path], out: Path) -> None:
    """Refuse a run in which one result would overwrite another, or an input."""
    identities = {source: _identity(source) for source in inputs}
    protected = {identity: source for source, identity in identities.items()}
    writers: dict[str, Path] = {}
    for source in inputs:
        for suffix in (*SUFFIXES.values(), STATUS_SUFFIX):
            name = source.name + suffix
            if len(os.fsencode(name)) > MAX_NAME_BYTES:
                raise click.UsageError(f"The name of {source} is too long to add {suffix} to.")
            other = writers.setdefault(name.lower() if sys.platform == "darwin" else name, source)
            if other.name != source.name or identities[other] != identities[source]:
                raise click.UsageError(
                    f"{other} and {source} would both be written to {out / name}. "
                    "Rename one, or give them in separate runs with different --out folders."
                )
            if (out / name).exists() and (victim := protected.get(_identity(out / name))):
                raise click.UsageError(
                    f"A result of {source} would overwrite the input {victim}. "
                    "Choose another --out folder."
                )


def output_path(out: Path, source: Path, artifact: str) -> Path:
    return out / (source.name + SUFFIXES[artifact])


def write_status(out: Path, source: Path, status: Mapping[str, object]) -> None:
    """Write NAME.json. Unless it says ready, remove what an earlier run left beside it."""
    out.mkdir(parents=True, exist_ok=True)
    if status["state"] != "ready":
        for artifact in SUFFIXES:
            output_path(out, source, artifact).unlink(missing_ok=True)
    status_path(out, source).write_text(json.dumps(dict(status), indent=2) + "\n", "utf-8")


def status_path(out: Path, source: Path) -> Path:
    return out / (source.name + STATUS_SUFFIX)


def progress_bar() -> Progress:
    """A bar on standard error, shown only on a terminal."""
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        disable=not console.is_terminal,
        redirect_stdout=sys.stdout.isatty(),
    )


def _identity(path: Path) -> tuple[int, int] | Path:
    try:
        found = path.stat()
    except OSError:
        return path.absolute()
    return found.st_dev, found.st_ino


@cache
def tell_busy() -> None:
    """Said once."""
    click.echo("Pageline is busy. Waiting for room, then carrying on.", err=True)

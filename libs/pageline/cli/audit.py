import sys
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from pageline.api.audit import AuditFilter
from pageline.audit.chain import BrokenChainError, checked
from pageline.audit.export import read_lines, write_csv, write_lines
from pageline.audit.model import OPERATORS
from pageline.cli.display import json_option, print_json, print_table, say_if_cut
from pageline.cli.evidence import (
    EXISTING_FILE,
    connect,
    file_faults_explained,
    load_key,
    whole_file,
)
from pageline.cli.filters import check_order, filter_options, limit_option, with_options

_SHOWN = ("sequence", "at", "action", "actor", "job_id", "reason", "count")

_chain_option = click.option(
    "--merchant",
    metavar="NAME",
    help=f"Whose chain, with PAGELINE_OPERATOR_TOKEN. {OPERATORS} is the operators' own.",
)
_filter_options = with_options(
    _chain_option,
    click.option("--job", "job_id", metavar="ID"),
    click.option("--batch", "batch_id", metavar="ID"),
    click.option("--action", metavar="NAME", help="Such as archived, downloaded or deleted."),
    click.option("--actor", metavar="token:ID|pageline"),
    filter_options("since", "until"),
)


@click.group()
def audit() -> None:
    """Read, export and check the audit trail of PAGELINE_TOKEN's merchant, or of --merchant."""


@audit.command("list")
@_filter_options
@limit_option
@json_option
def list_records(merchant: str | None, limit: int, as_json: bool, **filters: Any) -> None:
    """Show the newest records, oldest first."""
    lines = _fetch(merchant, AuditFilter(**filters))
    records = list(deque((line for line in lines if "head" not in line), limit or None))
    if as_json:
        print_json(records)
    else:
        rows = ({"job_id": one.get("batch_id")} | one for one in records)
        header = [name.upper().replace("JOB_ID", "JOB OR BATCH") for name in _SHOWN]
        print_table(header, ([row.get(name) for name in _SHOWN] for row in rows))
    say_if_cut(records, limit)


@audit.command()
@_filter_options
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "csv"]),
    help="By default jsonl, unless --out ends in .csv.",
)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Not standard output.")
def export(merchant: str | None, form: str | None, out: Path | None, **filters: Any) -> None:
    """Write the records. Only jsonl with no filter has the signed head, and can be checked."""
    as_csv = form == "csv" if form else bool(out and out.suffix.lower() == ".csv")
    write, lines = write_csv if as_csv else write_lines, _fetch(merchant, AuditFilter(**filters))
    if out is None:
        write(lines, sys.stdout)
    elif out.exists() and not out.is_file():
        raise click.UsageError("--out names a regular file. Leave it out to write to a pipe.")
    else:
        with file_faults_explained(), whole_file(out) as file:
            write(lines, file)


@audit.command()
@click.argument("file", required=False, type=EXISTING_FILE)
@_chain_option
@click.option("--key", "key_file", type=EXISTING_FILE, help="The public key, as you have kept it.")
def check(file: Path | None, merchant: str | None, key_file: Path | None) -> None:
    """Check every link and signature of the live chain or, offline, of an exported FILE.

    Exits 1 if the chain is broken.
    """
    if file and (merchant or not key_file):
        raise click.UsageError("A file is checked with --key PUBLIC.pem, and no --merchant.")
    with file_faults_explained():
        pem = key_file.read_bytes() if key_file else _service_key()
        if file:
            with file.open("rb") as opened:
                _check(read_lines(opened), pem)
        else:
            _check(_fetch(merchant, AuditFilter()), pem)
    if not key_file:
        click.echo("The key was the service's own. Give --key to check with one that you kept.")


@audit.command()
def key() -> None:
    """Print the public key that checks chains and proofs. Keep a copy apart from them."""
    sys.stdout.write(_service_key().decode())


def _check(lines: Iterable[dict[str, Any]], pem: bytes) -> None:
    head: dict[str, Any] = {}

    def noting_head() -> Iterator[dict[str, Any]]:
        nonlocal head
        for head in lines:  # noqa: UP028
            yield head

    try:
        count = sum(1 for _ in checked(noting_head(), load_key(pem)))
    except BrokenChainError as error:
        raise click.ClickException(f"The chain is broken. {error}") from None
    click.echo(
        f"The chain of {head['merchant']} is whole: {count} records link up to the head "
        f"{head['hash']}, signed at {head['at']}."
    )


def _service_key() -> bytes:
    with connect(prefer_operator=False) as service:
        return service.public_key()


def _fetch(merchant: str | None, wanted: AuditFilter) -> Iterator[dict[str, Any]]:
    check_order(wanted.since, wanted.until)
    with connect(prefer_operator=merchant is not None) as service:
        yield from service.audit(wanted, merchant)

import signal
from datetime import UTC, datetime
from pathlib import Path

import click

from pageline.cli.evidence import file_faults_explained

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("file", type=_FILE)
@click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The data folder of a `pageline up` that is stopped.",
)
@click.option("--key", type=_FILE, help="Where to keep the master key.  [default: FILE.key]")
def backup(file: Path, data: Path, key: Path | None) -> None:
    """Write a stopped stack to FILE, encrypted under its master key."""
    from pageline.local.backup import back_up
    from pageline.local.data_folder import DataFolder

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, key, began = DataFolder(data), key or Path(f"{file}.key"), datetime.now(UTC)
    with file_faults_explained():
        count = back_up(folder, file, key)
    click.echo(f"Wrote {count} files to {file}, as they were at {began:%Y-%m-%dT%H:%M:%SZ}.")
    click.echo(f"Only the master key in {key} opens it. Keep the two in different places.")
    if not folder.objects.exists():
        click.echo("The documents are on S3, and not in it. Copy the bucket too.", err=True)

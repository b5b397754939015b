import signal
from pathlib import Path

import click

from pageline.cli.evidence import EXISTING_FILE, file_faults_explained


@click.command()
@click.argument("file", type=EXISTING_FILE)
@click.option(
    "--data",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder.",
)
@click.option("--key", type=EXISTING_FILE, help="The master key.  [default: FILE.key]")
def restore(file: Path, data: Path, key: Path | None) -> None:
    """Make a data folder for `pageline up` from a backup."""
    from pageline.local import backup
    from pageline.local.data_folder import DataFolder

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with file_faults_explained():
        count = backup.restore(file, key or Path(f"{file}.key"), DataFolder(data))
    click.echo(
        f"Restored {count} files to {data}. Start `pageline up` on it, and run `pageline verify`.\n"
        "Documents withdrawn and tokens revoked since the backup are back, and holds placed since "
        "are gone. See docs/backup.md before you let clients in."
    )

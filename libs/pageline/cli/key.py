import asyncio
from collections.abc import Callable
from pathlib import Path

import click
from pydantic import SecretStr

from pageline.cli.display import json_option, print_json
from pageline.errors import OutageError, SetupError
from pageline.local.data_folder import DataFolder
from pageline.settings import Settings, load_settings
from pageline.storage.connect import open_store
from pageline.storage.rotation import Outcome, Rotation, open_existing


@click.group()
def key() -> None:
    """Manage the master key."""


@key.command()
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder of a stopped `pageline up`. Its master.key is replaced too.",
)
@json_option
def rotate(data: Path | None, as_json: bool) -> None:
    """Rewrap every stored key under the current master key. Safe to interrupt and repeat.

    Without --data, give it the services' settings, once every service runs with the new key in
    PAGELINE_MASTER_KEY and the old one in PAGELINE_OLD_MASTER_KEYS.
    """
    settings = load_settings()
    try:
        if data:
            outcome = _rotate_folder(DataFolder(data), settings)
        else:
            outcome = asyncio.run(_rotate(lambda: settings))
    except OutageError as error:
        raise click.ClickException(f"{error} Nothing is lost: run this again.") from None
    if as_json:
        print_json(outcome)
    else:
        click.echo(f"Rewrapped {outcome.rewrapped} keys.")
        for place in outcome.unreadable:
            click.echo(f"Damaged, or under a master key that is not set: {place}")
        if outcome.finished:
            click.echo("No key needs an old master key any more.")
            click.echo("Back up the new master.key." if data else "Unset PAGELINE_OLD_MASTER_KEYS.")
    if not outcome.finished:
        remedy = (
            "Restore those keys or withdraw their jobs"
            if outcome.unreadable
            else "A service still writes with it. Restart that service with the new key"
        )
        raise click.ClickException(f"Keep the old master key. {remedy}, and run this again.")


def _rotate_folder(folder: DataFolder, configured: Settings) -> Outcome:
    if not folder.key_file.exists():
        raise SetupError(f"There is no {folder.key_file}. Name the folder of a `pageline up`.")

    def settings() -> Settings:
        own = {
            "store": folder.store(configured.store),
            "master_key": SecretStr(folder.master_key()),
        }
        return configured.model_copy(update=own)

    # Running services would not know the new key.
    with folder.locked():
        outcome = asyncio.run(_rotate(settings, folder.begin_rotation))
        if outcome.finished:
            folder.end_rotation()
    return outcome


async def _rotate(
    settings: Callable[[], Settings], begin: Callable[[], None] | None = None
) -> Outcome:
    async with open_store(settings()) as store:
        vault = await open_existing(store, settings())
        if begin:
            begin()
            vault = await open_existing(store, settings())
        return await Rotation(store, vault).run()

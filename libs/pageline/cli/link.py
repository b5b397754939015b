from typing import get_args

import click

from pageline.api.jobs import ArtifactName
from pageline.cli.display import json_option, print_json
from pageline.client import Client


@click.command()
@click.argument("job_id")
@click.argument("artifact", default="pdf", type=click.Choice(get_args(ArtifactName)))
@click.option("--revision", type=click.IntRange(1), help="By default, the latest.")
@json_option
def link(job_id: str, artifact: str, revision: int | None, as_json: bool) -> None:
    """Print a short-lived download link that needs no token."""
    with Client() as client:
        made = client.link(job_id, artifact, revision)
    print_json(made) if as_json else click.echo(made.url)

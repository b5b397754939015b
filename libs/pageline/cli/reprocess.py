from typing import Any

import click

from pageline.api.operations import JobFilter
from pageline.cli.decisions import bulk_options, choose, run_decisions
from pageline.cli.filters import filter_options
from pageline.client import Operator
from pageline.documents.recipes import RECIPE_ENGINES
from pageline.jobs.model import Action, State


@click.command()
@click.argument("job_ids", nargs=-1)
@filter_options("merchant", "since", "until")
@click.option("--from-recipe", metavar="VERSION", help="Only jobs that were read with this recipe.")
@click.option(
    "--recipe",
    type=click.Choice(list(RECIPE_ENGINES)),
    help="By default, the merchant's settings decide.",
)
@bulk_options
def reprocess(job_ids: tuple[str, ...], from_recipe: str | None, **options: Any) -> None:
    """Read ready jobs again from their source, each into a new revision.

    Without JOB_IDS, the filters choose them. A job whose new run fails keeps its last revision.
    """
    filters = {name: options.pop(name) for name in ("merchant", "since", "until")}
    filters["recipe"] = from_recipe
    if not job_ids and not any(filters.values()):
        raise click.UsageError("Name the jobs, or give at least one filter.")
    if from_recipe and from_recipe not in RECIPE_ENGINES:
        # No error, since a release that was rolled back may have had it.
        click.echo(f"This release's recipes are {', '.join(RECIPE_ENGINES)}.", err=True)
    with Operator() as operator:
        chosen = choose(operator, job_ids, JobFilter(state=State.READY, **filters), filters)
        run_decisions(operator, Action.REPROCESS, chosen, named=bool(job_ids), **options)

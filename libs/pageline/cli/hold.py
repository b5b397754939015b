import click

from pageline.api.operations import LegalHold
from pageline.cli.display import json_option, print_json, print_table
from pageline.cli.filters import with_options
from pageline.client import Operator

_target = with_options(
    click.argument("merchant"),
    click.option("--job", "job_id", metavar="ID", help="One job, and not all of the merchant's."),
)


@click.group()
def hold() -> None:
    """Legal holds, which stop deletion. With PAGELINE_OPERATOR_TOKEN."""


@hold.command()
@_target
def place(merchant: str, job_id: str | None) -> None:
    """Keep MERCHANT's jobs from retention, withdrawal and the deletion of sources."""
    with Operator() as operator:
        operator.set_hold(LegalHold(merchant, job_id))
    click.echo(f"Placed a hold on {_named(merchant, job_id)}.")


@hold.command()
@_target
def lift(merchant: str, job_id: str | None) -> None:
    """End one hold. What is past its retention is then deleted at once."""
    with Operator() as operator:
        holds, wanted = operator.holds(), LegalHold(merchant, job_id)
        if wanted not in holds:
            raise click.ClickException(
                f"There is no hold on {_named(merchant, job_id)}. See `pageline hold list`."
            )
        operator.set_hold(LegalHold(merchant, job_id, held=False))
    click.echo(f"Lifted the hold on {_named(merchant, job_id)}.")
    if others := sum(one.merchant == merchant and one != wanted for one in holds):
        click.echo(f"Holds of {merchant} that still stand: {others}.")


@hold.command("list")
@json_option
def list_holds(as_json: bool) -> None:
    """List the holds that stand."""
    with Operator() as operator:
        holds = operator.holds()
    if as_json:
        print_json(holds)
    else:
        print_table(("MERCHANT", "JOB"), [(one.merchant, one.job_id or "all") for one in holds])


def _named(merchant: str, job_id: str | None) -> str:
    return f"all jobs of {merchant}" if job_id is None else f"job {job_id} of {merchant}"

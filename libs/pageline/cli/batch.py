from pathlib import Path

import click

from pageline.api.batches import BatchStatus
from pageline.cli.batch_proof import proof, verify
from pageline.cli.batch_sending import Sending, await_closing, examine_manifest
from pageline.cli.display import json_option, print_fields, print_json, print_table
from pageline.cli.evidence import EXISTING_FILE, connect
from pageline.cli.filters import check_merchant
from pageline.cli.outputs import progress_bar, tell_busy
from pageline.client import Client, Operator
from pageline.jobs.identifiers import PERIOD

_COUNTS = ("expected", "archived", "duplicate", "rejected", "failed", "pending")
_STRAGGLERS_SHOWN = 20

_wait_option = click.option("--wait", is_flag=True, help="Wait until the batch has closed.")


@click.group(commands=[proof, verify])
def batch() -> None:
    """Send a period's referrals as one batch, follow it, and prove that it is complete."""


@batch.command()
@click.argument("manifest", type=EXISTING_FILE)
@click.option("--period", required=True, metavar="YYYY-MM")
@_wait_option
@click.option(
    "--canary",
    type=click.IntRange(1),
    metavar="N",
    help="Run N rows from across the manifest first, and stop if one is rejected or fails.",
)
@json_option
def submit(manifest: Path, period: str, wait: bool, canary: int | None, as_json: bool) -> None:
    """Seal and send the rows of MANIFEST, a CSV of referral_id, path and optionally sha256.

    Run it again to resume. Exits 1 if a row is known to be rejected or failed, and 2 if the
    manifest cannot be read, in which case nothing is sent.
    """
    if not PERIOD.fullmatch(period):
        raise click.UsageError("--period is a real month, as YYYY-MM.")
    with Client(on_busy=lambda _: tell_busy()) as client, progress_bar() as bar:
        sending = Sending(client, period, examine_manifest(manifest, bar), bar)
        sample = sending.try_sample(canary) if canary else None
        if sample and sample.passed < sample.sampled:
            if as_json:
                print_json({"batch_id": None, "canary": sample})
            raise click.ClickException("The sample failed, so no batch was sealed or sent.")
        batch_id = sending.seal_and_send()
        if wait and not sending.has_lost_files:
            found = await_closing(client, batch_id, bar)
        else:
            found = client.batch(batch_id)
        if found.state == "closed":
            sending.tell_outcomes(batch_id)
    _show(found, as_json, sample)
    if sending.has_lost_files or found.rejected or found.failed:
        raise SystemExit(1)


@batch.command()
@click.argument("batch_id")
@_wait_option
@json_option
def status(batch_id: str, wait: bool, as_json: bool) -> None:
    """Show a batch's counts and, while it is open, why and for which members."""
    with connect(prefer_operator=True) as service, progress_bar() as bar:
        found = await_closing(service, batch_id, bar) if wait else service.batch(batch_id)
    _show(found, as_json)


@batch.command("list")
@click.option("--merchant", metavar="NAME")
@click.option("--limit", type=click.IntRange(1, 500), default=50, show_default=True)
@json_option
def list_batches(merchant: str | None, limit: int, as_json: bool) -> None:
    """List the open batches, then the newest. An operator sees every merchant's."""
    with connect(prefer_operator=True) as service:
        if isinstance(service, Operator):
            check_merchant(service, merchant)
        batches = service.batches(merchant, limit)
    if as_json:
        print_json(batches)
    else:
        names = ("batch_id", "merchant", "period", "state", *_COUNTS)
        header = [name.removesuffix("_id").upper() for name in names]
        print_table(header, ([getattr(one, name) for name in names] for one in batches))


@batch.command("write-off")
@click.argument("holder")
def write_off(holder: str) -> None:
    """State that the working folder HOLDER, which a status names, is destroyed.

    For a machine that will not come back. Needs PAGELINE_OPERATOR_TOKEN, and is audited.
    """
    with Operator() as operator:
        operator.write_off_scratch(holder)
    click.echo(f"{holder} keeps no batch open any more.")


def _show(found: BatchStatus, as_json: bool, canary: object = None) -> None:
    if as_json:
        print_json(vars(found) | ({"canary": canary} if canary else {}))
        return
    why = {
        "waiting_for": None,
        "stragglers": None,
        "why_open": "; ".join(found.waiting_for) or None,
    }
    print_fields(vars(found) | why)
    if found.stragglers:
        click.echo()
        rows = (vars(one).values() for one in found.stragglers[:_STRAGGLERS_SHOWN])
        print_table(("ROW", "REFERRAL", "JOB", "WAITING FOR"), map(list, rows))

"""`make chaos`."""

import logging
import shutil
import signal
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import click

from tests.chaos.faults import FAULTS
from tests.chaos.plan import Plan
from tests.chaos.run import run
from tests.chaos.sabotages import SABOTAGES
from tests.chaos.suite import SUITE

_SECONDS = click.FloatRange(1)
_FINDINGS_SHOWN = 20


@click.command()
@click.argument("runs", nargs=-1, type=click.Choice(list(SUITE)))
@click.option("--seed", type=int, help="Fixes the documents, and the faults' order and targets.")
@click.option("--jobs", type=click.IntRange(1), help="At least this many. Faults add some.")
@click.option("--faults", type=click.IntRange(0))
@click.option("--brokers", type=click.Choice([1, 3]))
@click.option("--only", multiple=True, type=click.Choice(list(FAULTS)), help="May be repeated.")
@click.option("--sabotage", type=click.Choice(list(SABOTAGES)), help="Remove a safeguard.")
@click.option("--outage-seconds", type=_SECONDS, help="The length of each store outage.")
@click.option("--silence-seconds", type=_SECONDS, help="When the ledger sends a task again.")
@click.option("--patience-seconds", type=_SECONDS, help="No movement for this long is stuck.")
def main(runs, **options):
    """Run the named RUNS, or one run made from the options, or with neither, every run."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X", level=logging.ERROR)
    logging.getLogger("chaos").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given = {name: value for name, value in options.items() if value not in (None, ())}
    chosen = {name: SUITE[name] for name in runs} or (
        {"custom": (Plan(), None)} if given else SUITE
    )
    failed = [
        name
        for name, (plan, expected) in chosen.items()
        if not _passes(name, replace(plan, **given), expected)
    ]
    if failed:
        raise click.ClickException(f"These runs failed: {', '.join(failed)}.")


def _passes(name, plan, expected):
    folder = Path(tempfile.mkdtemp(prefix=f"pageline-chaos-{name}-"))
    click.echo(f"{name}: {plan}, in {folder}")
    report = run(plan, folder)
    kinds = Counter(finding.kind for finding in report.findings)
    click.echo(f"  {report.faults.total()} faults: {_listed(report.faults)}")
    click.echo(f"  {_listed(report.figures)}")
    click.echo(f"  findings: {_listed(kinds) or 'none'}")
    for finding in report.findings[:_FINDINGS_SHOWN]:
        click.echo(f"    {finding.kind}: {finding.detail}")
    if passed := expected in kinds if expected else not kinds:
        click.echo(f"{name}: passed" + (", since the sabotage was found" if expected else ""))
        shutil.rmtree(folder)
    else:
        click.echo(f"{name}: FAILED. Its data and logs are kept in {folder}")
    return passed


def _listed(counts):
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))


main(prog_name="python -m tests.chaos")

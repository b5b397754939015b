import click

from pageline.cli.display import json_option, print_json, print_table
from pageline.cli.outputs import progress_bar
from pageline.client import Operator


@click.command()
@click.option("--merchant", help="Only this merchant's jobs.")
@json_option
def verify(merchant: str | None, as_json: bool) -> None:
    """Check job state, ready events and stored checksums against each other.

    Names each mismatch, and exits 1 if there is any.
    """
    jobs, artifacts, mismatches = 0, 0, []
    with Operator() as operator, progress_bar() as bar:
        task = bar.add_task("Jobs", total=None)
        for progress in operator.verify(merchant):
            jobs += progress.jobs
            artifacts += progress.artifacts
            mismatches += progress.mismatches
            bar.update(task, completed=jobs)
    if as_json:
        print_json({"jobs": jobs, "artifacts": artifacts, "mismatches": mismatches})
    else:
        if mismatches:
            rows = [(one.job_id, one.merchant, one.kind, one.detail) for one in mismatches]
            print_table(("JOB", "MERCHANT", "MISMATCH", "DETAIL"), rows)
        click.echo(f"Checked {jobs} jobs and {artifacts} artifacts. Mismatches: {len(mismatches)}.")
    if mismatches:
        raise SystemExit(1)

from collections.abc import Sequence
from typing import Any

import click

from pageline.api.jobs import JobStatus
from pageline.api.operations import JobFilter
from pageline.cli.display import json_option, print_fields, print_json, print_table, say_if_cut
from pageline.cli.filters import filter_options, find_jobs, limit_option
from pageline.cli.status import print_status
from pageline.client import Operator


@click.group()
def jobs() -> None:
    """Look at every merchant's jobs, with PAGELINE_OPERATOR_TOKEN."""


@jobs.command("list")
@filter_options("merchant", "state", "lane", "stage", "reason", "since", "until")
@limit_option
@json_option
def list_jobs(limit: int, as_json: bool, **filters: Any) -> None:
    """List jobs, newest first."""
    with Operator() as operator:
        found = find_jobs(operator, JobFilter(**filters), limit)
    (print_json if as_json else _print_jobs)(found)
    say_if_cut(found, limit)


def _print_jobs(found: Sequence[JobStatus]) -> None:
    print_table(
        ("JOB", "MERCHANT", "STATE", "REASON", "LANE", "PAGES", "ACCEPTED"),
        [
            (
                job.job_id,
                job.merchant,
                job.state,
                job.reason,
                job.lane,
                job.page_count and f"{job.pages_done}/{job.page_count}",
                job.accepted_at,
            )
            for job in found
        ],
    )


@jobs.command()
@click.argument("job_id")
@json_option
def show(job_id: str, as_json: bool) -> None:
    """Show a job, its timeline, and where its time went."""
    with Operator() as operator:
        job = operator.job(job_id)
    if as_json:
        print_json(job)
        return
    print_status(job)
    click.echo()
    print_fields(
        {"partition": job.partition, "redrives": job.redrives, "correlation id": job.correlation_id}
    )
    click.echo()
    steps = [(step.at, step.epoch, step.event, step.stage, step.reason) for step in job.timeline]
    print_table(("TIME", "EPOCH", "EVENT", "STAGE", "REASON"), steps)
    click.echo()
    timings = [(one.stage, one.wait_ms, one.work_ms) for one in job.timings]
    print_table(("STAGE", "WAITED MS", "WORKED MS"), timings)
